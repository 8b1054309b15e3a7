// What a user's words for a signal mean: "cpu.pc", "packet[95:64]", "pc0,pc1" or "done&!stall".
#include "formats/waves/signals.h"

#include "base/suggestion.h"

#include <sys/param.h>

enum {
    LISTED_SIGNALS = 8,
    LISTED_BYTES = 220, // a message may have three lists
    MISSING_PC_BITS = 2,
};

struct text wave_leaf_of(struct text path)
{
    const char *dot = memrchr(path.start, '.', path.length);
    return dot ? text_between(dot + 1, text_end(path)) : path;
}

struct text wave_scope_of(struct text path)
{
    return text_between(path.start, wave_leaf_of(path).start);
}

static bool has_tail(const struct wave_signal *signal, const void *context)
{
    struct text path = signal->path, tail = *(const struct text *)context;
    if (path.length < tail.length)
        return false;
    struct text end = text_after(path, path.length - tail.length);
    return text_equals(end, tail) && (end.start == path.start || end.start[-1] == '.');
}

static bool has_in_name(const struct wave_signal *signal, const void *context)
{
    struct text name = wave_leaf_of(signal->path), part = *(const struct text *)context;
    return memmem(name.start, name.length, part.start, part.length);
}

bool wave_may_be(const struct wave_signal *signal, enum port_field field)
{
    struct text name = wave_leaf_of(signal->path);
    if (field == PORT_CLOCK)
        return signal->width == 1 && (text_find(name, "clk") || text_find(name, "clock"));
    if (field == PORT_VALID)
        return signal->width <= WAVE_MAX_CHANNELS &&
               (text_find(name, "valid") || text_find(name, "retire") || text_find(name, "commit"));
    return field == PORT_PC && (signal->is_bit || signal->width >= 16) &&
           (text_find(name, "pc") || (text_find(name, "addr") && text_find(name, "ins")));
}

void wave_list(const struct wave_signals *signals, const char *heading, wave_test *test,
               const void *context, struct error *error)
{
    size_t listed = 0, others = 0, start = strlen(error->message);
    struct text latest = text_of("");
    for (size_t i = 0; i < signals->list.count; i++) {
        const struct wave_signal *signal = &signals->list.items[i];
        if (!test(signal, context) || text_equals(signal->path, latest))
            continue;
        latest = signal->path;
        if (listed == LISTED_SIGNALS || strlen(error->message) - start > LISTED_BYTES)
            others++;
        else
            error_format(error, "%s%s %.*s", error->message, listed++ > 0 ? "," : heading,
                         TEXT_ARGUMENTS(latest));
    }
    if (others > 0)
        error_format(error, "%s and %zu more", error->message, others);
}

void wave_bus_add(struct wave_bus *bus, const struct wave_signal *signal)
{
    for (unsigned i = 0; i < bus->count; i++) {
        const struct wave_signal *other = bus->parts[i].signal;
        if (!signal->is_bit || !other->is_bit || other->low_bit == signal->low_bit)
            return;
    }
    if (!signal->is_bit || signal->low_bit < COUNT_OF(bus->parts))
        bus->parts[bus->count++] =
            (struct wave_part){signal, 0, signal->width, MIN(signal->low_bit, 63)};
}

bool wave_may_be_field(const struct wave_signal *signal, const void *field)
{
    return wave_may_be(signal, *(const enum port_field *)field);
}

static bool refuse_unknown(const struct wave_signals *signals, struct text tail,
                           enum port_field field, struct error *error)
{
    struct suggestion suggestion = {wave_leaf_of(tail)};
    for (size_t i = 0; i < signals->list.count; i++)
        suggestion_consider(&suggestion, wave_leaf_of(signals->list.items[i].path));
    error_format(error, "no signal is named '%.*s'", TEXT_ARGUMENTS(tail));
    size_t length = strlen(error->message);
    const char *heading = "; the candidates are";
    if (suggestion.best.length > 0)
        wave_list(signals, heading, has_tail, &suggestion.best, error);
    if (strlen(error->message) == length)
        wave_list(signals, heading, has_in_name, &suggestion.typed, error);
    if (strlen(error->message) == length)
        wave_list(signals, heading, wave_may_be_field, &field, error);
    return false;
}

// A whole path goes before the longer paths that end in it. False if several signals are meant.
static bool gather(const struct wave_signals *signals, struct text tail, struct wave_bus *bus,
                   struct error *error)
{
    bool is_whole = false;
    for (size_t i = 0; i < signals->list.count; i++)
        is_whole |= text_equals(signals->list.items[i].path, tail);
    *bus = (struct wave_bus){0};
    for (size_t i = 0; i < signals->list.count; i++) {
        const struct wave_signal *signal = &signals->list.items[i], *first = bus->parts[0].signal;
        if (is_whole ? !text_equals(signal->path, tail) : !has_tail(signal, &tail))
            continue;
        bool is_alias = false;
        for (unsigned k = 0; k < bus->count; k++)
            is_alias |= bus->parts[k].signal->code == signal->code;
        if (first && !is_alias && !text_equals(first->path, signal->path)) {
            error_format(error, "'%.*s' may mean several signals", TEXT_ARGUMENTS(tail));
            wave_list(signals, ":", has_tail, &tail, error);
            return false;
        }
        wave_bus_add(bus, signal);
    }
    return true;
}

// Takes "[95:64]" or "[3]" off the end of a name.
static bool take_bits(struct text *name, uint64_t *low, uint64_t *high)
{
    const char *bracket = memrchr(name->start, '[', name->length);
    struct text range = bracket ? text_between(bracket + 1, text_end(*name)) : text_of("");
    uint64_t one, other;
    if (!text_take_decimal(&range, &one))
        return false;
    other = one;
    if ((text_take(&range, ":") && !text_take_decimal(&range, &other)) || !text_is(range, "]"))
        return false;
    *low = MIN(one, other);
    *high = MAX(one, other);
    *name = text_trim(text_between(name->start, bracket));
    return true;
}

// The bits that are left count from 0, unless they are a PC without its lowest.
static bool narrow(struct wave_bus *bus, uint64_t low, uint64_t high, enum port_field field)
{
    unsigned count = bus->count;
    uint64_t width = 0, base = field == PORT_PC && low <= MISSING_PC_BITS ? 0 : low;
    bus->count = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct wave_signal *signal = bus->parts[i].signal;
        uint64_t end = (uint64_t)signal->low_bit + signal->width;
        uint64_t from = MAX(low, signal->low_bit), to = MIN(high, end - 1) + 1;
        if (from >= to || signal->width == 0)
            continue;
        uint64_t first = signal->is_ascending ? end - to : from - signal->low_bit;
        bus->parts[bus->count++] = (struct wave_part){
            signal, (uint32_t)first, (uint32_t)(to - from), (uint32_t)(from - base)};
        width += to - from;
    }
    return width > 0 && width - 1 == high - low;
}

static bool find_named(const struct wave_signals *signals, struct text name, enum port_field field,
                       struct wave_bus *bus, struct error *error)
{
    uint64_t low, high;
    text_take(&name, "\\");
    if (!gather(signals, name, bus, error))
        return false;
    if (bus->count > 0)
        return true;
    if (!take_bits(&name, &low, &high))
        return refuse_unknown(signals, name, field, error);
    return gather(signals, name, bus, error) &&
           (bus->count > 0 || refuse_unknown(signals, name, field, error)) &&
           (narrow(bus, low, high, field) ||
            error_set(error, "'%.*s' does not have all those bits", TEXT_ARGUMENTS(name)));
}

bool wave_find_bus(const struct wave_signals *signals, struct text words, enum port_field field,
                   struct wave_bus *bus, struct error *error)
{
    // An escaped name may have any character.
    if (find_named(signals, text_trim(words), field, bus, error))
        return true;
    bool is_condition = text_find(words, "&") || text_find(words, "!") || text_find(words, "~");
    if (!is_condition && !text_find(words, ","))
        return false;
    bool takes_condition = field == PORT_VALID || field == PORT_ACCESS || field == PORT_RD_ENABLE ||
                           (field == PORT_CLOCK && !text_find(words, "&"));
    if (is_condition ? !takes_condition : field == PORT_CLOCK)
        return error_set(error, "it takes %s, not '%.*s'", is_condition ? "a signal" : "one signal",
                         TEXT_ARGUMENTS(words));
    *bus = (struct wave_bus){.join = is_condition ? JOIN_CONDITION : JOIN_CHANNELS};
    for (struct text name; text_take_until(&words, is_condition ? '&' : ',', &name);) {
        struct wave_bus one;
        name = text_trim(name);
        bool is_negated = text_take(&name, "!") || text_take(&name, "~");
        if (name.length == 0) // as in "a && b"
            continue;
        if (!find_named(signals, text_trim(name), field, &one, error))
            return false;
        if (one.count > 1 || bus->count == WAVE_MAX_CHANNELS)
            return error_set(error, "it takes up to %d signals, each in one piece",
                             WAVE_MAX_CHANNELS);
        one.parts[0].is_negated = is_negated;
        bus->parts[bus->count++] = one.parts[0];
    }
    return bus->count > 0 || error_set(error, "it names no signal");
}
