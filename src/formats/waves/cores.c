// Finds the signals of each core: those that the user names, or those of RVFI.
#include "formats/waves/signals.h"

#include <stdio.h>

enum {
    MAX_RVFI_SCOPES = 4 * WAVE_MAX_CORES,
};

const struct format_option wave_options[] = {
    {"clock", "the signal at whose rising edge the others are sampled"},
    {"valid", "it is 1 when an instruction retires; or a condition, such as 'done&!stall'"},
    {"pc", "the instruction's address"},
    {"opcode", "the instruction's word"},
    {"rd", "the number of the register that it writes"},
    {"rd_value", "what it writes there"},
    {"rd_enable", "it is 1 when that register is written, in any cycle"},
    {"address", "where it loads or stores"},
    {"value", "what it stores"},
    {"read_data", "what it loads"},
    {"read_mask", "the bytes that it loads"},
    {"write_mask", "the bytes that it stores"},
    {"access", "it is 1 when the bus carries a load or store, in any cycle"},
    {"trap", "it is 1 if the instruction traps"},
    {"interrupt", "it is 1 for the first instruction of a handler"},
    {"mode", "the privilege level, from 0 to 3"},
    {"hart", "the hart's number"},
    {"cycle", "a cycle counter, in place of counting edges"},
    {"time", "a timer, in place of the file's time"},
    {0},
};

static const char *const rvfi_names[PORT_FIELD_COUNT] = {
    [PORT_VALID] = "rvfi_valid",          [PORT_PC] = "rvfi_pc_rdata",
    [PORT_OPCODE] = "rvfi_insn",          [PORT_RD] = "rvfi_rd_addr",
    [PORT_RD_VALUE] = "rvfi_rd_wdata",    [PORT_ADDRESS] = "rvfi_mem_addr",
    [PORT_ORDER] = "rvfi_order",          [PORT_TRAP] = "rvfi_trap",
    [PORT_INTERRUPT] = "rvfi_intr",       [PORT_MODE] = "rvfi_mode",
    [PORT_RS1_VALUE] = "rvfi_rs1_rdata",  [PORT_READ_MASK] = "rvfi_mem_rmask",
    [PORT_WRITE_MASK] = "rvfi_mem_wmask", [PORT_READ_DATA] = "rvfi_mem_rdata",
    [PORT_VALUE] = "rvfi_mem_wdata",
};

static bool is_clock_name(struct text name)
{
    return text_is(name, "clk") || text_is(name, "clk_i") || text_is(name, "clock");
}

static bool apply_settings(const struct reader *reader, const struct wave_signals *signals,
                           struct wave_core *core, struct error *error)
{
    for (const struct format_option *option = wave_options; option->key; option++) {
        const char *words = reader_setting(reader, option->key);
        enum port_field field = 0;
        while (!port_field_names[field] || strcmp(port_field_names[field], option->key) != 0)
            field++;
        if (words && !wave_find_bus(signals, text_of(words), field, &core->fields[field], error))
            return error_set(error, "%s: %s: %s", reader->name, option->key, error->message);
    }
    return true;
}

// RVFI names no clock, so the nearest one is taken: in the same scope, or else around it.
static size_t gather_rvfi(const struct wave_signals *signals, struct text scope,
                          struct wave_core *core)
{
    size_t count = 0;
    const struct wave_signal *clock = NULL;
    for (size_t i = 0; i < signals->list.count; i++) {
        const struct wave_signal *signal = &signals->list.items[i];
        struct text name = wave_leaf_of(signal->path), its_scope = wave_scope_of(signal->path);
        if (its_scope.length > scope.length ||
            memcmp(its_scope.start, scope.start, its_scope.length) != 0)
            continue;
        if (is_clock_name(name) && (!clock || its_scope.length > wave_scope_of(clock->path).length))
            clock = signal;
        for (size_t field = 0; its_scope.length == scope.length && field < PORT_FIELD_COUNT;
             field++) {
            if (rvfi_names[field] && text_is(name, rvfi_names[field])) {
                count += core->fields[field].count == 0;
                wave_bus_add(&core->fields[field], signal);
            }
        }
    }
    if (clock)
        wave_bus_add(&core->fields[PORT_CLOCK], clock);
    return count;
}

// A core shows its port in several scopes, under one code. The most complete of those is taken.
static bool find_rvfi(const struct reader *reader, const struct wave_signals *signals,
                      wave_cores *cores, struct error *error)
{
    size_t completeness[WAVE_MAX_CORES] = {0}, scopes = 0;
    for (size_t i = 0; i < signals->list.count; i++) {
        const struct wave_signal *valid = &signals->list.items[i];
        if (!text_is(wave_leaf_of(valid->path), rvfi_names[PORT_VALID]) || valid->low_bit > 0)
            continue;
        size_t k = 0;
        while (k < cores->count &&
               cores->items[k].fields[PORT_VALID].parts[0].signal->code != valid->code)
            k++;
        if (k == WAVE_MAX_CORES || scopes++ == MAX_RVFI_SCOPES)
            return error_set(error, "%s: it has more than the limit of %d cores", reader->name,
                             WAVE_MAX_CORES);
        struct wave_core core = {0};
        size_t count = gather_rvfi(signals, wave_scope_of(valid->path), &core);
        count += core.fields[PORT_CLOCK].count;
        if (core.fields[PORT_PC].count == 0 || (k < cores->count && count <= completeness[k]))
            continue;
        if (k == cores->count && !array_push(cores, core))
            return error_no_memory(error);
        cores->items[k] = core;
        completeness[k] = count;
    }
    return true;
}

static bool refuse_lacking(const struct reader *reader, const struct wave_signals *signals,
                           uint32_t lacking, struct error *error)
{
    error_format(error, "%s: name the core's signals with", reader->name);
    for (enum port_field field = PORT_CLOCK; field <= PORT_PC; field++) {
        if (lacking & PORT_BIT(field))
            error_format(error, "%s --trace-option %s=SIGNAL", error->message,
                         port_field_names[field]);
    }
    error_format(error, "%s%s", error->message,
                 reader->program ? "" : ", or give the ELF file to have them proposed");
    for (enum port_field field = PORT_CLOCK; field <= PORT_PC; field++) {
        char heading[32];
        snprintf(heading, sizeof heading, "; %s may be", port_field_names[field]);
        if (lacking & PORT_BIT(field))
            wave_list(signals, heading, wave_may_be_field, &field, error);
    }
    return false;
}

bool wave_find_cores(const struct reader *reader, const struct wave_signals *signals,
                     wave_cores *cores, uint32_t *lacking, struct error *error)
{
    bool is_named = reader_setting(reader, "valid") || reader_setting(reader, "pc");
    if (!is_named && !find_rvfi(reader, signals, cores, error))
        return false;
    if (cores->count == 0 && !array_push(cores, (struct wave_core){0}))
        return error_no_memory(error);
    for (size_t i = 0; i < cores->count; i++) {
        struct wave_core *core = &cores->items[i];
        if (!apply_settings(reader, signals, core, error))
            return false;
        for (enum port_field field = PORT_CLOCK; field <= PORT_PC; field++)
            *lacking |= core->fields[field].count == 0 ? PORT_BIT(field) : 0;
        if (*lacking)
            return refuse_lacking(reader, signals, *lacking, error);
    }
    return true;
}
