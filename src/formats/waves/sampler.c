#include "formats/waves/sampler.h"

#include <sys/param.h>

// A field's wires. With several channels, each has a slice of the one wire.
struct probe {
    struct probe_part {
        const struct wave_wire *wire;
        uint32_t shift;
    } * parts;
    unsigned count;
    uint32_t slice_width;
};

struct sampled_core {
    struct probe probes[PORT_FIELD_COUNT];
    uint32_t present; // bit n for field n
    unsigned channels;
    uint32_t hart;
    uint64_t edges;
    bool has_run; // since the last gap
    struct retired_before before;
    struct code_window window;
};

static struct wave_wire *watch(struct wave_sampler *sampler, const struct wave_signal *signal)
{
    struct wave_wire *wire = map_get_pointer(&sampler->wires_by_code, signal->code);
    if (wire || !(wire = arena_allocate(&sampler->storage, sizeof *wire)))
        return wire;
    wire->code = signal->code;
    wire->width = signal->width;
    wave_value_of_digits(&wire->now, text_of("x"), wire->width);
    return array_push(&sampler->wires, wire) &&
                   array_reserve(&sampler->changed, sampler->wires.count) &&
                   map_put_pointer(&sampler->wires_by_code, signal->code, wire)
               ? wire
               : NULL;
}

static uint32_t width_of(const struct wave_bus *bus)
{
    return bus->count == 1 ? bus->signals[0]->width : bus->count;
}

// VeeR's valid has three bits for two channels, so the wider fields decide.
static unsigned count_channels(const struct reader *reader, const struct wave_core *core)
{
    uint32_t opcodes = width_of(&core->fields[PORT_OPCODE]) / 32;
    uint32_t pcs = (width_of(&core->fields[PORT_PC]) + 2) / (8 * isa_word_size(reader->isa));
    return MAX(1, MIN(width_of(&core->fields[PORT_VALID]), opcodes ? opcodes : pcs));
}

static bool attach(struct wave_sampler *sampler, const struct wave_bus *bus, unsigned channels,
                   struct probe *probe, struct error *error)
{
    probe->count = bus->count;
    probe->slice_width = width_of(bus) / channels;
    if (!(probe->parts = arena_allocate(&sampler->storage, bus->count * sizeof *probe->parts)))
        return error_no_memory(error);
    for (unsigned i = 0; i < bus->count; i++) {
        const struct wave_signal *signal = bus->signals[i];
        if (signal->width == 0 || signal->width > WAVE_MAX_WIDTH || channels > WAVE_MAX_CHANNELS)
            return error_set(error, "%s: %.*s is not a vector of up to %d bits and %d channels",
                             sampler->reader->name, TEXT_ARGUMENTS(signal->path), WAVE_MAX_WIDTH,
                             WAVE_MAX_CHANNELS);
        probe->parts[i] = (struct probe_part){watch(sampler, signal), MIN(signal->low_bit, 63)};
        if (!probe->parts[i].wire)
            return error_no_memory(error);
    }
    return true;
}

static bool add_core(struct wave_sampler *sampler, const struct wave_core *found,
                     struct error *error)
{
    struct sampled_core *core = arena_allocate(&sampler->storage, sizeof *core);
    if (!core || !array_push(&sampler->cores, core))
        return error_no_memory(error);
    core->hart = (uint32_t)sampler->cores.count - 1;
    core->channels = count_channels(sampler->reader, found);
    for (enum port_field field = 0; field < PORT_FIELD_COUNT; field++) {
        const struct wave_bus *bus = &found->fields[field];
        bool is_shared = field == PORT_CLOCK || field == PORT_VALID ||
                         (field == PORT_HART || field == PORT_CYCLE);
        if (bus->count == 0)
            continue;
        core->present |= 1U << field;
        if (!attach(sampler, bus, is_shared ? 1 : core->channels, &core->probes[field], error))
            return false;
        // In "rd [11:7]" the range is its place in the instruction, and no low bits are missing.
        if (field == PORT_RD && bus->count == 1)
            core->probes[field].parts[0].shift = 0;
    }
    return true;
}

bool wave_sampler_start(struct wave_sampler *sampler, struct reader *reader,
                        const struct wave_signals *signals, struct error *error)
{
    sampler->reader = reader;
    wave_cores cores = {0};
    bool done = wave_find_cores(reader, signals, &cores, error);
    // Only RVFI says what kind of core it is.
    if (done && reader->isa == ISA_UNKNOWN && !reader_setting(reader, "pc")) {
        const struct wave_bus *fields = cores.items[0].fields;
        bool is_wide = width_of(&fields[PORT_PC]) > 32 * width_of(&fields[PORT_VALID]);
        reader->isa = is_wide ? ISA_RISCV64 : ISA_RISCV32;
    }
    uint32_t present = UINT32_MAX;
    for (size_t i = 0; done && i < cores.count; i++) {
        done = add_core(sampler, &cores.items[i], error);
        present &= done ? sampler->cores.items[i]->present : 0;
    }
    free(cores.items);
    if (done)
        retirement_declare(reader, present);
    return done;
}

void wave_sampler_free(struct wave_sampler *sampler)
{
    free(sampler->wires.items);
    map_free(&sampler->wires_by_code);
    free(sampler->changed.items);
    free(sampler->cores.items);
    arena_free(&sampler->storage);
}

// VHDL has weak levels, L and H. Its other letters are unknown, as x and z are.
static inline void set_digit(struct wave_value *value, size_t bit, char digit)
{
    char lower = (char)(digit | 0x20);
    bool is_one = digit == '1' || lower == 'h', is_zero = digit == '0' || lower == 'l';
    value->bits[bit / 64] |= (uint64_t)is_one << bit % 64;
    value->unknown[bit / 64] |= (uint64_t) !(is_one || is_zero) << bit % 64;
}

void wave_value_of_digits(struct wave_value *value, struct text digits, uint32_t width)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t count = MIN(digits.length, width), bit = 0;
    const char *end = text_end(digits);
    *value = (struct wave_value){0};
    for (uint64_t eight; bit + 8 <= count; bit += 8) {
        memcpy(&eight, end - bit - 8, sizeof eight);
        eight = le64toh(eight) ^ '0' * ones;
        if (eight & ~ones)
            break;
        // The product gathers the eight low bits in its top byte, the first one highest.
        value->bits[bit / 64] |= eight * UINT64_C(0x8040201008040201) >> 56 << bit % 64;
    }
    for (; bit < count; bit++)
        set_digit(value, bit, *(end - 1 - bit));
    if (count > 0 && value->unknown[(count - 1) / 64] >> (count - 1) % 64 & 1) {
        for (; bit < width; bit++)
            set_digit(value, bit, 'x');
    }
}

static uint64_t slice_of(const uint64_t words[WAVE_WORDS], uint32_t first, uint32_t width)
{
    uint64_t bits = words[first / 64] >> first % 64;
    if (first % 64 && first / 64 + 1 < WAVE_WORDS)
        bits |= words[first / 64 + 1] << (64 - first % 64);
    return width < 64 ? bits & ((UINT64_C(1) << width) - 1) : bits;
}

static struct optional_value read_probe(const struct probe *probe, unsigned channel)
{
    uint64_t bits = 0, unknown = 0;
    uint32_t first = probe->count == 1 ? channel * probe->slice_width : 0;
    uint32_t width = probe->count == 1 ? probe->slice_width : 1;
    for (unsigned i = 0; i < probe->count; i++) {
        const struct probe_part *part = &probe->parts[i];
        bits |= slice_of(part->wire->now.bits, first, width) << part->shift;
        unknown |= slice_of(part->wire->now.unknown, first, width) << part->shift;
    }
    struct optional_value read = {.is_known = unknown == 0, .value = bits};
    for (unsigned digit = 0; unknown; digit++, unknown >>= 4) {
        read.x_digits |= (unknown & 0xf) ? 1U << digit : 0;
        read.value &= (unknown & 0xf) ? ~(UINT64_C(0xf) << 4 * digit) : UINT64_MAX;
    }
    return read;
}

static void add_gap(struct sampled_core *core, const char *cause, struct batch *batch)
{
    if (!core->has_run)
        return;
    struct event *gap = batch_add_kind(batch, EVENT_GAP, 0);
    gap->hart = core->hart;
    event_set_text(gap, text_of(cause));
    core->has_run = false;
    core->before = (struct retired_before){0};
}

static void retire(const struct wave_sampler *sampler, struct sampled_core *core, unsigned channel,
                   struct batch *batch)
{
    struct retirement retired = {core->present};
    for (uint32_t rest = core->present >> PORT_PC << PORT_PC; rest; rest &= rest - 1) {
        enum port_field field = (unsigned)__builtin_ctz(rest);
        retired.fields[field] = read_probe(
            &core->probes[field], (field == PORT_HART || field == PORT_CYCLE) ? 0 : channel);
    }
    const struct optional_value *fields = retired.fields;
    if (!fields[PORT_PC].is_known) {
        add_gap(core, "the PC has unknown bits", batch);
        return;
    }
    core->hart = fields[PORT_HART].is_known ? (uint32_t)fields[PORT_HART].value : core->hart;
    core->has_run = true;
    struct event stamp = {
        .kind = EVENT_INSTRUCTION,
        .flags = HAS_PC | HAS_TIME | HAS_CYCLE,
        .pc = fields[PORT_PC].value,
        .hart = core->hart,
        .time = sampler->time,
        .cycle = fields[PORT_CYCLE].is_known ? fields[PORT_CYCLE].value : core->edges,
    };
    if (fields[PORT_OPCODE].is_known)
        retirement_opcode(sampler->reader,
                          core->present & PORT_BIT(PORT_TRAP) ? NULL : &core->window, &stamp,
                          (uint32_t)fields[PORT_OPCODE].value);
    if (retirement_add(sampler->reader, &retired, &stamp, &core->before, batch))
        retirement_add_effects(sampler->reader, &retired, &stamp, batch);
}

// The channel of the oldest instruction among those in the mask.
static unsigned oldest_of(const struct sampled_core *core, uint64_t mask)
{
    unsigned oldest = (unsigned)__builtin_ctzll(mask);
    const struct probe *order = &core->probes[PORT_ORDER];
    for (uint64_t rest = mask & (mask - 1); rest; rest &= rest - 1) {
        unsigned channel = (unsigned)__builtin_ctzll(rest);
        if (read_probe(order, channel).value < read_probe(order, oldest).value)
            oldest = channel;
    }
    return oldest;
}

// Only a change from 0 to 1 is an edge, not one from x.
static bool is_rising(const struct wave_wire *clock)
{
    return clock->has_changed && !((clock->now.bits[0] | clock->now.unknown[0]) & 1) &&
           (clock->next.bits[0] & 1);
}

// An unknown bit means no.
static uint64_t valid_channels(const struct sampled_core *core)
{
    const struct probe *valid = &core->probes[PORT_VALID];
    uint64_t mask = 0;
    for (unsigned i = 0; i < valid->count; i++)
        mask |= valid->parts[i].wire->now.bits[0] << (valid->count > 1 ? valid->parts[i].shift : 0);
    return mask & ((1U << core->channels) - 1);
}

void wave_move_to(struct wave_sampler *sampler, uint64_t time, struct batch *batch)
{
    for (size_t i = 0; i < sampler->cores.count; i++) {
        struct sampled_core *core = sampler->cores.items[i];
        if (!is_rising(core->probes[PORT_CLOCK].parts[0].wire))
            continue;
        core->edges++;
        for (uint64_t mask = valid_channels(core); mask;) {
            unsigned channel = oldest_of(core, mask);
            retire(sampler, core, channel, batch);
            mask ^= UINT64_C(1) << channel;
        }
    }
    for (size_t i = 0; i < sampler->changed.count; i++) {
        struct wave_wire *wire = sampler->changed.items[i];
        wire->now = wire->next;
        wire->has_changed = false;
    }
    sampler->changed.count = 0;
    sampler->time = time;
}

void wave_pause(struct wave_sampler *sampler, struct batch *batch)
{
    wave_move_to(sampler, sampler->time, batch);
    for (size_t i = 0; i < sampler->wires.count; i++) {
        struct wave_wire *wire = sampler->wires.items[i];
        wave_value_of_digits(&wire->now, text_of("x"), wire->width);
    }
    for (size_t i = 0; i < sampler->cores.count; i++)
        add_gap(sampler->cores.items[i], "the dump was switched off", batch);
}
