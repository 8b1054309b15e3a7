// The lines of `-d int` for PowerPC, MIPS and Xtensa, which name no CPU.
#include "formats/qemu/traps.h"

enum {
    // QEMU's own numbers (target/xtensa/cpu.h).
    XTENSA_FIRST_WINDOW = 3,
    XTENSA_LAST = 13,
};

// Book E's interrupt vector numbers, which QEMU uses for every model. Up to 6.2 it prints no name.
static const char *const powerpc_names[] = {
    "CRITICAL", "MCHECK", "DSI",  "ISI", "EXTERNAL", "ALIGN", "PROGRAM", "FPU",
    "SYSCALL",  "APU",    "DECR", "FIT", "WDT",      "DTLB",  "ITLB",    "DEBUG",
};

static bool is_one_of(struct text name, const char *const *names)
{
    while (*names && !text_is(name, *names))
        names++;
    return *names != NULL;
}

// As wide as QEMU pads an address.
static bool take_word(struct text *text, uint64_t *value)
{
    size_t left = text->length;
    return text_take_hex(text, value) && (left - text->length == 8 || left - text->length == 16);
}

static bool set_trap(struct event *record, enum trap_dialect dialect, uint32_t flags)
{
    record->kind = RECORD_TRAP;
    record->size = (uint8_t)dialect;
    record->hart = CPU_UNNAMED;
    record->flags = HAS_PC | flags;
    return true;
}

static bool set_detail(struct event *record, enum trap_detail detail)
{
    record->kind = RECORD_TRAP_DETAIL;
    record->size = (uint8_t)detail;
    return true;
}

// "00100010 => DECR (10) error=00", or up to 6.2 "00100010 => 0000000a (00)".
static bool read_powerpc(struct text rest, struct event *record, struct text *name)
{
    if (!take_word(&rest, &record->pc) || !qemu_take_phrase(&rest, " =>"))
        return false;
    if (rest.length > 0 && is_digit(rest.start[0])) {
        if (!take_word(&rest, &record->value) || !qemu_take_phrase(&rest, " ("))
            return false;
        bool is_known = record->value < COUNT_OF(powerpc_names);
        *name = text_of(is_known ? powerpc_names[record->value] : "exception");
        return true;
    }
    return text_take_word(&rest, name) && qemu_take_phrase(&rest, " (") &&
           text_take_decimal(&rest, &record->value) && qemu_take_phrase(&rest, ") error=");
}

static bool parse_powerpc(struct text rest, struct event *record)
{
    static const char *const interrupts[] = {"CRITICAL", "MCHECK", "EXTERNAL", "DECR",     "FIT",
                                             "WDT",      "EPERFM", "DOORI",    "DOORCI",   "RESET",
                                             "HDECR",    "PIT",    "SMI",      "PERFM",    "THERM",
                                             "SDOOR",    "HVIRT",  "SDOOR_HV", "HV_MAINT", NULL};
    struct text name;
    return read_powerpc(rest, record, &name) &&
           set_trap(record, DIALECT_POWERPC,
                    HAS_VALUE | (is_one_of(name, interrupts) ? IS_INTERRUPT : 0));
}

// "enter: PC 80100010 EPC 00000000 TLB load exception"
static bool read_mips(struct text rest, struct event *record, struct text *name)
{
    if (!qemu_take_phrase(&rest, "enter: PC") || !take_word(&rest, &record->pc) ||
        !qemu_take_phrase(&rest, " EPC") || !take_word(&rest, &(uint64_t){0}) ||
        !text_ends_with(rest, " exception"))
        return false;
    *name = text_trim((struct text){rest.start, rest.length - strlen(" exception")});
    return true;
}

// The line of read_mips, or the next: ": PC 80000180 EPC 80100010 cause 2".
static bool parse_mips(struct text rest, struct event *record)
{
    static const char *const interrupts[] = {"reset", "soft reset", "non-maskable interrupt",
                                             "debug interrupt", NULL};
    struct text name;
    if (read_mips(rest, record, &name))
        return set_trap(record, DIALECT_MIPS, is_one_of(name, interrupts) ? IS_INTERRUPT : 0);
    uint64_t unused;
    if (!qemu_take_phrase(&rest, ": PC") || !take_word(&rest, &unused) ||
        !qemu_take_phrase(&rest, " EPC") || !take_word(&rest, &unused) ||
        !qemu_take_phrase(&rest, " cause"))
        return false;
    return text_is(rest, "-1") || (text_take_decimal(&rest, &record->value) && rest.length == 0 &&
                                   set_detail(record, DETAIL_CAUSE));
}

// "00400006 C 00000008 A 00000010 D 00000000": Status, Cause, BadVAddr and DEPC.
static bool parse_mips_registers(struct text rest, struct event *record)
{
    const uint32_t with_address = 0x3e | 1 << 19 | 1 << 20; // the codes of TLB and address errors
    uint64_t cause, address;
    if (!take_word(&rest, &cause) || !qemu_take_phrase(&rest, " C") || !take_word(&rest, &cause) ||
        !qemu_take_phrase(&rest, " A") || !take_word(&rest, &address) ||
        !qemu_take_phrase(&rest, " D"))
        return false;
    record->flags = HAS_STATUS;
    record->status = (uint32_t)cause;
    if (with_address >> (cause >> 2 & 31) & 1) {
        record->flags |= HAS_ADDRESS;
        record->address = address;
    }
    return set_detail(record, DETAIL_OTHER);
}

// "10) pc = 60000010, a0 = ..." or "EXC_IRQ) level = 1, cintlevel = 0, pc = 60000010, ..."
static bool read_xtensa(struct text rest, struct event *record, struct text *name)
{
    static const char *const vectors[] = {
        "WindowOverflow4",  "WindowUnderflow4",  "WindowOverflow8", "WindowUnderflow8",
        "WindowOverflow12", "WindowUnderflow12", "Interrupt",       "KernelException",
        "UserException",    "DoubleException",   "DebugException"};
    uint64_t number;
    if (qemu_take_phrase(&rest, "EXC_IRQ) level =")) {
        if (!text_take_decimal(&rest, &record->value) ||
            !qemu_take_phrase(&rest, ", cintlevel =") || !text_take_decimal(&rest, &number) ||
            !qemu_take_phrase(&rest, ","))
            return false;
        *name = text_of("Interrupt");
    } else if (text_take_decimal(&rest, &number) && number >= XTENSA_FIRST_WINDOW &&
               number <= XTENSA_LAST && qemu_take_phrase(&rest, ")")) {
        *name = text_of(vectors[number - XTENSA_FIRST_WINDOW]);
    } else {
        return false;
    }
    return qemu_take_phrase(&rest, "pc =") && take_word(&rest, &record->pc) &&
           text_take(&rest, ",");
}

bool trap_parse_other_target(struct text line, struct event *record)
{
    struct text name;
    if (qemu_take_phrase(&line, "Raise exception at"))
        return parse_powerpc(line, record);
    if (qemu_take_phrase(&line, "hypercall r3="))
        return set_detail(record, DETAIL_SERVED);
    if (qemu_take_phrase(&line, "mips_cpu_do_interrupt"))
        return parse_mips(line, record);
    if (qemu_take_phrase(&line, "S "))
        return parse_mips_registers(line, record);
    if (qemu_take_phrase(&line, "xtensa_cpu_do_interrupt("))
        return read_xtensa(line, record, &name) &&
               set_trap(record, DIALECT_XTENSA,
                        text_is(name, "Interrupt") ? IS_INTERRUPT | HAS_VALUE : 0);
    return qemu_take_phrase(&line, "syscall r0=") || qemu_take_phrase(&line, "ERET: PC") ||
           qemu_take_phrase(&line, "=> PC") || qemu_take_phrase(&line, "check_interrupts level") ||
           (qemu_take_phrase(&line, "Status ") && text_find(line, ") Cause ")) ||
           qemu_take_phrase(&line, "do_raise_exception_err:");
}

struct text trap_other_name(const struct event *record)
{
    struct text line = text_trim(event_text(record)), name = text_of("");
    struct event unused = {0};
    if (qemu_take_phrase(&line, "Raise exception at"))
        read_powerpc(line, &unused, &name);
    else if (qemu_take_phrase(&line, "mips_cpu_do_interrupt"))
        read_mips(line, &unused, &name);
    else if (qemu_take_phrase(&line, "xtensa_cpu_do_interrupt("))
        read_xtensa(line, &unused, &name);
    return text_is(name, "Semihosting") ? text_of("") : name;
}
