// Finds the signals of each core: those that the user names, or those of RVFI.
#include "formats/waves/signals.h"

#include "base/suggestion.h"

enum {
    LISTED_CANDIDATES = 4,
    MAX_RVFI_SCOPES = 4 * WAVE_MAX_CORES,
};

const struct format_option wave_options[] = {
    {"clock", "the signal at whose rising edge the others are sampled"},
    {"valid", "it is 1 when an instruction retires; one bit for each that can at once"},
    {"pc", "the instruction's address"},
    {"opcode", "the instruction's word"},
    {"rd", "the number of the register that it writes"},
    {"rd_value", "what it writes there"},
    {"address", "where it loads or stores"},
    {"value", "what it stores"},
    {"hart", "the hart's number"},
    {"cycle", "a cycle counter, in place of counting edges"},
    {0},
};

static const struct {
    const char *key, *rvfi;
} names[PORT_FIELD_COUNT] = {
    [PORT_CLOCK] = {"clock"},
    [PORT_VALID] = {"valid", "rvfi_valid"},
    [PORT_PC] = {"pc", "rvfi_pc_rdata"},
    [PORT_OPCODE] = {"opcode", "rvfi_insn"},
    [PORT_RD] = {"rd", "rvfi_rd_addr"},
    [PORT_RD_VALUE] = {"rd_value", "rvfi_rd_wdata"},
    [PORT_ADDRESS] = {"address", "rvfi_mem_addr"},
    [PORT_ORDER] = {NULL, "rvfi_order"},
    [PORT_TRAP] = {NULL, "rvfi_trap"},
    [PORT_INTERRUPT] = {NULL, "rvfi_intr"},
    [PORT_MODE] = {NULL, "rvfi_mode"},
    [PORT_RS1_VALUE] = {NULL, "rvfi_rs1_rdata"},
    [PORT_READ_MASK] = {NULL, "rvfi_mem_rmask"},
    [PORT_WRITE_MASK] = {NULL, "rvfi_mem_wmask"},
    [PORT_READ_DATA] = {NULL, "rvfi_mem_rdata"},
    [PORT_VALUE] = {"value", "rvfi_mem_wdata"},
    [PORT_HART] = {"hart"},
    [PORT_CYCLE] = {"cycle"},
};

static struct text leaf_of(struct text path)
{
    const char *dot = memrchr(path.start, '.', path.length);
    return dot ? text_between(dot + 1, text_end(path)) : path;
}

static struct text scope_of(struct text path)
{
    return text_between(path.start, leaf_of(path).start);
}

static bool has_tail(struct text path, const char *tail)
{
    size_t length = strlen(tail);
    return text_ends_with(path, tail) &&
           (path.length == length || path.start[path.length - length - 1] == '.');
}

// Adds a signal, unless the bus has it under this or another name.
static void bus_add(struct wave_bus *bus, const struct wave_signal *signal)
{
    for (unsigned i = 0; i < bus->count; i++) {
        if (!signal->is_bit || !bus->signals[i]->is_bit ||
            bus->signals[i]->low_bit == signal->low_bit)
            return;
    }
    if (!signal->is_bit || signal->low_bit < COUNT_OF(bus->signals))
        bus->signals[bus->count++] = signal;
}

static bool is_clock_name(struct text name)
{
    return text_is(name, "clk") || text_is(name, "clk_i") || text_is(name, "clock");
}

// Whether a signal's name and width suggest that it is the field.
static bool may_be(const struct wave_signal *signal, enum port_field field)
{
    struct text name = leaf_of(signal->path);
    if (field == PORT_CLOCK)
        return signal->width == 1 && (text_find(name, "clk") || text_find(name, "clock"));
    if (field == PORT_VALID)
        return signal->width <= WAVE_MAX_CHANNELS &&
               (text_find(name, "valid") || text_find(name, "retire") || text_find(name, "commit"));
    return (signal->is_bit ? signal->low_bit == 2 : signal->width >= 16) &&
           (text_find(name, "pc") || text_find(name, "addr"));
}

static bool refuse_unnamed(const struct reader *reader, const struct wave_signals *signals,
                           enum port_field field, const char *reason, struct error *error)
{
    error_format(error, "%s: %s; name its signals with --trace-option clock=, valid= and pc=",
                 reader->name, reason);
    size_t listed = 0;
    for (size_t i = 0; i < signals->list.count && listed < LISTED_CANDIDATES; i++) {
        const struct wave_signal *signal = &signals->list.items[i];
        if (!may_be(signal, field))
            continue;
        if (listed++ == 0)
            error_format(error, "%s; %s may be", error->message, names[field].key);
        error_format(error, "%s%s %.*s", error->message, listed > 1 ? "," : "",
                     TEXT_ARGUMENTS(signal->path));
    }
    return false;
}

static bool refuse_unknown(const struct reader *reader, const struct wave_signals *signals,
                           const char *tail, struct error *error)
{
    struct suggestion suggestion = {leaf_of(text_of(tail))};
    for (size_t i = 0; i < signals->list.count; i++)
        suggestion_consider(&suggestion, leaf_of(signals->list.items[i].path));
    error_format(error, "%s: no signal is named '%s'", reader->name, tail);
    for (size_t i = 0; i < signals->list.count; i++) {
        struct text path = signals->list.items[i].path;
        if (suggestion.best.length > 0 && text_equals(leaf_of(path), suggestion.best))
            return error_set(error, "%s; did you mean '%.*s'?", error->message,
                             TEXT_ARGUMENTS(path));
    }
    return false;
}

// A whole path goes before the longer paths that end in it.
static bool find_named(const struct reader *reader, const struct wave_signals *signals,
                       const char *tail, struct wave_bus *bus, struct error *error)
{
    bool is_whole = false;
    for (size_t i = 0; i < signals->list.count; i++)
        is_whole |= text_is(signals->list.items[i].path, tail);
    for (size_t i = 0; i < signals->list.count; i++) {
        const struct wave_signal *signal = &signals->list.items[i], *first = bus->signals[0];
        if (is_whole ? !text_is(signal->path, tail) : !has_tail(signal->path, tail))
            continue;
        bool is_alias = false;
        for (unsigned k = 0; k < bus->count; k++)
            is_alias |= bus->signals[k]->code == signal->code;
        if (first && !is_alias && !text_equals(first->path, signal->path))
            return error_set(error, "%s: '%s' may mean several signals, such as %.*s and %.*s",
                             reader->name, tail, TEXT_ARGUMENTS(first->path),
                             TEXT_ARGUMENTS(signal->path));
        bus_add(bus, signal);
    }
    return bus->count > 0 || refuse_unknown(reader, signals, tail, error);
}

static bool apply_settings(const struct reader *reader, const struct wave_signals *signals,
                           struct wave_core *core, struct error *error)
{
    for (size_t field = 0; field < PORT_FIELD_COUNT; field++) {
        const char *tail = names[field].key ? reader_setting(reader, names[field].key) : NULL;
        if (!tail)
            continue;
        core->fields[field] = (struct wave_bus){0};
        if (!find_named(reader, signals, tail, &core->fields[field], error))
            return false;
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
        struct text name = leaf_of(signal->path), its_scope = scope_of(signal->path);
        if (its_scope.length > scope.length ||
            memcmp(its_scope.start, scope.start, its_scope.length) != 0)
            continue;
        if (is_clock_name(name) && (!clock || its_scope.length > scope_of(clock->path).length))
            clock = signal;
        for (size_t field = 0; its_scope.length == scope.length && field < PORT_FIELD_COUNT;
             field++) {
            if (names[field].rvfi && text_is(name, names[field].rvfi)) {
                count += core->fields[field].count == 0;
                bus_add(&core->fields[field], signal);
            }
        }
    }
    if (clock)
        bus_add(&core->fields[PORT_CLOCK], clock);
    return count;
}

// A core shows its port in several scopes, under one code. The most complete of those is taken.
static bool find_rvfi(const struct reader *reader, const struct wave_signals *signals,
                      wave_cores *cores, struct error *error)
{
    size_t completeness[WAVE_MAX_CORES], scopes = 0;
    for (size_t i = 0; i < signals->list.count; i++) {
        const struct wave_signal *valid = &signals->list.items[i];
        if (!has_tail(valid->path, names[PORT_VALID].rvfi) || valid->low_bit > 0)
            continue;
        size_t k = 0;
        while (k < cores->count &&
               cores->items[k].fields[PORT_VALID].signals[0]->code != valid->code)
            k++;
        if (k == WAVE_MAX_CORES || scopes++ == MAX_RVFI_SCOPES)
            return error_set(error, "%s: it has more than the limit of %d cores", reader->name,
                             WAVE_MAX_CORES);
        struct wave_core core = {0};
        size_t count = gather_rvfi(signals, scope_of(valid->path), &core);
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

bool wave_find_cores(const struct reader *reader, const struct wave_signals *signals,
                     wave_cores *cores, struct error *error)
{
    bool is_named = reader_setting(reader, "valid") || reader_setting(reader, "pc");
    if (is_named ? !array_push(cores, (struct wave_core){0}) && !error_no_memory(error)
                 : !find_rvfi(reader, signals, cores, error))
        return false;
    if (cores->count == 0)
        return refuse_unnamed(reader, signals, PORT_PC, "this waveform has no RVFI", error);
    for (size_t i = 0; i < cores->count; i++) {
        struct wave_core *core = &cores->items[i];
        if (!apply_settings(reader, signals, core, error))
            return false;
        for (enum port_field field = PORT_CLOCK; field <= PORT_PC; field++) {
            if (core->fields[field].count == 0)
                return refuse_unnamed(reader, signals, field, "a signal of the core is not known",
                                      error);
        }
    }
    return true;
}
