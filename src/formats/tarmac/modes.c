#include "formats/tarmac/records.h"

const struct mode tarmac_modes[] = {
    {"", BANK_UNKNOWN, 0, false},         {"usr", BANK_USER, '0', false},
    {"sys", BANK_USER, '1', false},       {"fiq", BANK_FIQ, '1', false},
    {"irq", BANK_IRQ, '1', false},        {"svc", BANK_SUPERVISOR, '1', false},
    {"abt", BANK_ABORT, '1', false},      {"und", BANK_UNDEFINED, '1', false},
    {"hyp", BANK_HYPERVISOR, '2', false}, {"mon", BANK_MONITOR, '3', false},
    {"el0t", BANK_EL0, '0', false},       {"el1t", BANK_EL0, '1', false},
    {"el2t", BANK_EL0, '2', false},       {"el3t", BANK_EL0, '3', false},
    {"el1h", BANK_EL1, '1', false},       {"el2h", BANK_EL2, '2', false},
    {"el3h", BANK_EL3, '3', false},       {"thread", BANK_MAIN, 0, true},
    {"thrd", BANK_MAIN, 0, true},         {"handler", BANK_MAIN, 0, false},
    {"hdlr", BANK_MAIN, 0, false},
};

static uint8_t security_named(struct text name)
{
    if (text_is_ignoring_case(name, "s"))
        return SECURE;
    return text_is_ignoring_case(name, "ns") || text_is_ignoring_case(name, "n") ? NON_SECURE : 0;
}

static uint8_t find_mode(struct text name)
{
    for (size_t i = 1; i < COUNT_OF(tarmac_modes); i++) {
        if (text_is_ignoring_case(name, tarmac_modes[i].name))
            return (uint8_t)i;
    }
    return 0;
}

uint8_t tarmac_mode_named(struct text name)
{
    struct text stem;
    if (!text_take_until(&name, '_', &stem))
        return 0;
    uint8_t mode = find_mode(stem);
    // Only Cortex-M banks its stack pointers by security.
    return mode | (tarmac_modes[mode].bank == BANK_MAIN ? security_named(name) : 0);
}

static uint8_t find_bank(struct text name)
{
    if (text_is_ignoring_case(name, "main") || text_is_ignoring_case(name, "msp"))
        return BANK_MAIN;
    if (text_is_ignoring_case(name, "process") || text_is_ignoring_case(name, "psp"))
        return BANK_PROCESS;
    if (name.length == 3 && text_is_ignoring_case((struct text){name.start, 2}, "el") &&
        name.start[2] >= '0' && name.start[2] <= '3')
        return (uint8_t)(BANK_EL0 + name.start[2] - '0');
    return tarmac_modes[find_mode(name)].bank;
}

uint8_t tarmac_bank_named(struct text name)
{
    for (struct text part; text_take_until(&name, '_', &part);) {
        uint8_t bank = part.length >= 3 && !is_digit(part.start[1]) ? find_bank(part) : 0;
        if (bank)
            return bank | (bank >= BANK_MAIN ? security_named(name) : 0);
    }
    return BANK_UNKNOWN;
}
