#include "formats/waves/sampler.h"

#include "formats/waves/proposal.h"
#include "formats/waves/strobes.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    CONDITIONS = PORT_BIT(PORT_VALID) | PORT_BIT(PORT_RD_ENABLE) | PORT_BIT(PORT_ACCESS),
    FOR_ALL_CHANNELS = CONDITIONS | PORT_BIT(PORT_CLOCK) | PORT_BIT(PORT_HART) |
                       PORT_BIT(PORT_CYCLE) | PORT_BIT(PORT_TIME),
    WRITE_FIELDS = PORT_BIT(PORT_RD) | PORT_BIT(PORT_RD_VALUE) | PORT_BIT(PORT_RD_ENABLE),
    ACCESS_FIELDS = PORT_EFFECTS & ~WRITE_FIELDS,
    OWN_FIELDS = PORT_BIT(PORT_RD) - PORT_BIT(PORT_PC) - PORT_BIT(PORT_ORDER),
};

// A field's wires. With several channels, each has a slice of the one wire, or a wire of its own.
struct probe {
    struct probe_part {
        const struct wave_wire *wire;
        uint32_t first, width, weight;
        bool is_negated;
    } * parts;
    unsigned count;
    enum wave_join join;
    uint32_t stride; // from one channel's slice to the next
};

struct sampled_core {
    const struct wave_wire *clock;
    uint64_t clock_bit, clock_flip; // the same bit, to sample at the falling edge
    struct probe probes[PORT_FIELD_COUNT];
    uint32_t present; // a PORT_BIT for each field
    uint32_t strobed; // those of them that are not sampled with the instruction
    unsigned channels;
    uint32_t hart;
    uint64_t edges;
    bool has_run; // since the last gap
    struct retired_before before;
    struct code_window window;
    struct strobes *strobes; // if any field is strobed
    struct shown_registers registers;
};

static void forget_value(struct wave_wire *wire)
{
    wave_value_of_digits(&wire->now, text_of("x"), wire->width);
}

static struct wave_wire *watch(struct wave_sampler *sampler, const struct wave_signal *signal)
{
    struct wave_wire *wire = map_get_pointer(&sampler->wires_by_code, signal->code);
    if (wire || !(wire = arena_allocate(&sampler->storage, sizeof *wire)))
        return wire;
    wire->code = signal->code;
    wire->width = signal->width;
    forget_value(wire);
    return array_push(&sampler->wires, wire) &&
                   array_reserve(&sampler->changed, sampler->wires.count + 1) &&
                   map_put_pointer(&sampler->wires_by_code, signal->code, wire)
               ? wire
               : NULL;
}

// Of all channels together.
static uint32_t width_of(const struct wave_bus *bus)
{
    uint32_t width = 0;
    for (unsigned i = 0; i < bus->count; i++) {
        uint32_t own = MIN(bus->parts[i].width, WAVE_MAX_WIDTH);
        width = bus->join == JOIN_CONDITION ? MAX(width, own) : width + own;
    }
    return width;
}

// VeeR's valid has three bits for two channels, so the wider fields decide.
static unsigned count_channels(const struct reader *reader, const struct wave_core *core)
{
    const struct wave_bus *pc = &core->fields[PORT_PC];
    if (pc->join == JOIN_CHANNELS)
        return pc->count;
    uint32_t opcodes = width_of(&core->fields[PORT_OPCODE]) / 32;
    uint32_t pcs = (width_of(pc) + 2) / (8 * isa_word_size(reader->isa));
    return MAX(1, MIN(width_of(&core->fields[PORT_VALID]), opcodes ? opcodes : pcs));
}

static bool attach(struct wave_sampler *sampler, const struct wave_bus *bus, enum port_field field,
                   struct sampled_core *core, struct error *error)
{
    const char *name = sampler->reader->name;
    bool is_shared = PORT_BIT(field) & FOR_ALL_CHANNELS;
    if (bus->join == JOIN_CHANNELS && bus->count != core->channels)
        return error_set(error, "%s: '%s' names %u signals, but the PC has %u %s", name,
                         port_field_names[field], bus->count, core->channels,
                         core->channels == 1 ? "channel" : "channels");
    struct probe *probe = &core->probes[field];
    *probe = (struct probe){arena_allocate(&sampler->storage, bus->count * sizeof *probe->parts),
                            bus->count, bus->join};
    if (bus->count == 1 && !is_shared)
        probe->stride = bus->parts[0].width / core->channels;
    for (unsigned i = 0; i < bus->count; i++) {
        const struct wave_part *part = &bus->parts[i];
        if (part->signal->width == 0 || part->signal->width > WAVE_MAX_WIDTH)
            return error_set(error, "%s: %.*s is not a vector of up to %d bits", name,
                             TEXT_ARGUMENTS(part->signal->path), WAVE_MAX_WIDTH);
        struct wave_wire *wire = watch(sampler, part->signal);
        if (!wire || !probe->parts)
            return error_no_memory(error);
        wire->uses |= PORT_BIT(field) & ACCESS_FIELDS  ? WAVE_FOR_MEMORY
                      : PORT_BIT(field) & WRITE_FIELDS ? WAVE_FOR_REGISTERS
                                                       : WAVE_FOR_INSTRUCTIONS;
        // Only an address lacks its low bits. The range of "rd [11:7]" is a place in the opcode.
        bool has_weight =
            field == PORT_PC || field == PORT_ADDRESS || (bus->join == JOIN_BITS && bus->count > 1);
        probe->parts[i] = (struct probe_part){
            wire, part->first, MIN(probe->stride ? probe->stride : part->width, 64),
            has_weight ? MIN(part->weight, 63) : 0, part->is_negated};
    }
    return true;
}

static bool add_strobes(struct wave_sampler *sampler, struct sampled_core *core)
{
    core->strobed = core->present & PORT_BIT(PORT_ACCESS) ? ACCESS_FIELDS : 0;
    if ((core->present & WRITE_FIELDS) == WRITE_FIELDS && core->channels == 1)
        core->strobed |= WRITE_FIELDS;
    return !core->strobed ||
           (core->strobes = arena_allocate(&sampler->storage, sizeof *core->strobes));
}

static void forget_effects(struct sampled_core *core)
{
    const struct probe *mask = &core->probes[PORT_WRITE_MASK];
    unsigned lanes = mask->count == 1 ? mask->parts[0].width : mask->count;
    core->registers = (struct shown_registers){0};
    if (core->strobes)
        *core->strobes = (struct strobes){.registers = &core->registers,
                                          .lanes = lanes == 4 || lanes == 8 ? lanes : 0};
}

static bool add_core(struct wave_sampler *sampler, const struct wave_core *found,
                     struct error *error)
{
    const char *name = sampler->reader->name;
    struct sampled_core *core = arena_allocate(&sampler->storage, sizeof *core);
    if (!core || !array_push(&sampler->cores, core))
        return error_no_memory(error);
    core->hart = (uint32_t)sampler->cores.count - 1;
    core->channels = count_channels(sampler->reader, found);
    if (core->channels > WAVE_MAX_CHANNELS)
        return error_set(error, "%s: the core has more than the limit of %d channels", name,
                         WAVE_MAX_CHANNELS);
    for (enum port_field field = 0; field < PORT_FIELD_COUNT; field++) {
        if (found->fields[field].count == 0)
            continue;
        core->present |= PORT_BIT(field);
        if (!attach(sampler, &found->fields[field], field, core, error))
            return false;
    }
    const struct probe_part *clock = core->probes[PORT_CLOCK].parts;
    if (width_of(&found->fields[PORT_CLOCK]) != 1 || clock->first >= 64)
        return error_set(error, "%s: the clock %.*s is not a single bit", name,
                         TEXT_ARGUMENTS(found->fields[PORT_CLOCK].parts[0].signal->path));
    core->clock = clock->wire;
    core->clock_bit = UINT64_C(1) << clock->first;
    core->clock_flip = clock->is_negated ? core->clock_bit : 0;
    if (!add_strobes(sampler, core))
        return error_no_memory(error);
    forget_effects(core);
    return true;
}

static void declare(struct reader *reader, uint32_t present)
{
    retirement_declare(reader, present);
    // An effect with its own strobe may fall outside the dump, or take another way.
    if ((present & PORT_BIT(PORT_RD_ENABLE)) && reader->shows.register_writes == SHOWS_ALL)
        reader->shows.register_writes = SHOWS_SOME;
    if ((present & PORT_BIT(PORT_ACCESS)) && reader->shows.loads == SHOWS_ALL)
        reader->shows.loads = reader->shows.stores = SHOWS_SOME;
    if (present & PORT_BIT(PORT_TIME))
        reader->time_scale = (struct time_scale){0};
}

static bool watch_all(struct wave_sampler *sampler, const struct wave_signals *signals)
{
    for (size_t i = 0; i < signals->list.count && sampler->wires.count < SURVEY_MAX_WIRES; i++) {
        const struct wave_signal *signal = &signals->list.items[i];
        if (signal->width == 0 || signal->width > 64 * HISTORY_WORDS)
            continue;
        struct wave_wire *wire = watch(sampler, signal);
        if (!wire || (!wire->history &&
                      !(wire->history = arena_allocate(&sampler->storage, sizeof *wire->history))))
            return false;
        wire->uses = WAVE_FOR_INSTRUCTIONS;
    }
    return true;
}

// Replaces the refusal, if the start of the run shows signals that fit the program.
static void propose(struct wave_sampler *sampler, const struct wave_signals *signals,
                    struct wave_source source, uint32_t lacking, struct error *error)
{
    struct reader *reader = sampler->reader;
    struct buffer options = {0};
    if (reader->program) {
        sampler->survey.is_on = true;
        sampler->survey.failed = !watch_all(sampler, signals);
        if (!sampler->survey.failed)
            source.survey(reader);
        options.failed = sampler->survey.failed ||
                         !wave_propose(reader->program, signals, &sampler->wires_by_code,
                                       sampler->survey.moments, lacking, &options);
    }
    if (options.length > 0 || options.failed) {
        error_format(error, "%s: %s, but some signals fit the ELF file", reader->name,
                     lacking == PORT_BIT(PORT_CLOCK) ? "the core's clock is not named"
                                                     : "the core's trace port is not named");
        settings_propose(reader->settings, &options, error);
    } else if (reader->program) {
        error_format(error, "%s; at the start of the dump, none fit the ELF file", error->message);
    }
    if (reader->settings.request && !options.failed)
        *reader->settings.request = (struct settings_request){source.format, options};
    else
        buffer_free(&options);
}

bool wave_sampler_start(struct wave_sampler *sampler, struct reader *reader,
                        const struct wave_signals *signals, struct wave_source source,
                        struct error *error)
{
    sampler->reader = reader;
    wave_cores cores = {0};
    uint32_t lacking = 0, present = UINT32_MAX;
    bool done = wave_find_cores(reader, signals, &cores, &lacking, error);
    if (lacking)
        propose(sampler, signals, source, lacking, error);
    // Only RVFI says what kind of core it is.
    if (done && reader->isa == ISA_UNKNOWN && !reader_setting(reader, "pc")) {
        const struct wave_bus *fields = cores.items[0].fields;
        bool is_wide = width_of(&fields[PORT_PC]) > 32 * width_of(&fields[PORT_VALID]);
        reader->isa = is_wide ? ISA_RISCV64 : ISA_RISCV32;
    }
    for (size_t i = 0; done && i < cores.count; i++) {
        done = add_core(sampler, &cores.items[i], error);
        present &= done ? sampler->cores.items[i]->present : 0;
        reader->habits.has_late_results |= done && sampler->cores.items[i]->strobed & WRITE_FIELDS;
    }
    free(cores.items);
    if (done)
        declare(reader, present);
    return done;
}

void wave_sampler_free(struct wave_sampler *sampler)
{
    for (size_t i = 0; i < sampler->wires.count; i++)
        wave_history_free(sampler->wires.items[i]->history);
    free(sampler->wires.items);
    map_free(&sampler->wires_by_code);
    free(sampler->changed.items);
    free(sampler->cores.items);
    arena_free(&sampler->storage);
}

void wave_set_tick(struct reader *reader, int exponent)
{
    static const char *const units[] = {"fs", "ps", "ns", "us", "ms", "s"};
    static const char *const factors[] = {"1", "10", "100"};
    unsigned steps = (unsigned)(exponent + 15);
    if (steps / 3 < COUNT_OF(units))
        snprintf(reader->time_scale.tick, sizeof reader->time_scale.tick, "%s%s",
                 factors[steps % 3], units[steps / 3]);
}

static inline struct wave_word read_part(const struct probe_part *part, uint32_t offset)
{
    struct wave_word word = wave_slice(part->wire->now.words, part->first + offset, part->width);
    return (struct wave_word){word.bits << part->weight, word.unknown << part->weight};
}

static inline struct wave_word read_probe(const struct probe *probe, unsigned channel)
{
    if (probe->count == 1)
        return read_part(probe->parts, channel * probe->stride);
    if (probe->join == JOIN_CHANNELS)
        return read_part(&probe->parts[channel], 0);
    struct wave_word all = {0};
    for (unsigned i = 0; i < probe->count; i++) {
        struct wave_word word = read_part(&probe->parts[i], 0);
        all = (struct wave_word){all.bits | word.bits, all.unknown | word.unknown};
    }
    return all;
}

// A bit for each channel. An unknown bit means no.
static inline uint64_t read_condition(const struct sampled_core *core, enum port_field field)
{
    const struct probe *probe = &core->probes[field];
    uint64_t mask = probe->join == JOIN_CONDITION ? UINT64_MAX : 0;
    for (unsigned i = 0; i < probe->count; i++) {
        const struct probe_part *part = &probe->parts[i];
        struct wave_word word = read_part(part, 0);
        if (probe->join != JOIN_CONDITION)
            mask |= probe->join == JOIN_CHANNELS ? (word.bits & 1) << i : word.bits;
        else if (part->width == core->channels)
            mask &= part->is_negated ? ~(word.bits | word.unknown) : word.bits;
        else if (word.unknown || (word.bits != 0) == part->is_negated)
            return 0;
    }
    return mask & ((1U << core->channels) - 1);
}

static inline void read_fields(const struct sampled_core *core, uint32_t wanted, unsigned channel,
                               struct retirement *retired)
{
    retired->present = core->present & wanted & ~(uint32_t)CONDITIONS;
    for (uint32_t rest = retired->present; rest; rest &= rest - 1) {
        enum port_field field = (unsigned)__builtin_ctz(rest);
        retired->fields[field] = wave_number(read_probe(&core->probes[field], channel));
    }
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
    forget_effects(core);
}

static uint32_t wanted_effects(const struct reader *reader)
{
    return reader->needs & CONTENT_MEMORY  ? PORT_EFFECTS
           : reader->needs & RISCV_EFFECTS ? WRITE_FIELDS
                                           : 0;
}

static void add_effects(const struct reader *reader, struct sampled_core *core, unsigned channel,
                        const struct event *instruction, struct batch *batch)
{
    struct retirement retired;
    uint32_t wanted = wanted_effects(reader) & ~core->strobed;
    bool is_unshown = false;
    if ((core->present & PORT_BIT(PORT_RD_ENABLE)) && (wanted & WRITE_FIELDS) &&
        !(read_condition(core, PORT_RD_ENABLE) >> channel & 1)) {
        wanted &= ~(uint32_t)WRITE_FIELDS;
        is_unshown = true;
    }
    read_fields(core, wanted, channel, &retired);
    shown_registers_add_effects(&core->registers, reader, &retired, instruction, batch);
    if (is_unshown)
        strobes_add_unshown(&core->registers, reader, instruction, batch);
}

static inline void retire(const struct wave_sampler *sampler, struct sampled_core *core,
                          unsigned channel, struct batch *batch)
{
    const struct reader *reader = sampler->reader;
    struct retirement retired;
    read_fields(core, OWN_FIELDS, channel, &retired);
    struct optional_value pc = retirement_get(&retired, PORT_PC),
                          hart = retirement_get(&retired, PORT_HART),
                          time = retirement_get(&retired, PORT_TIME),
                          cycle = retirement_get(&retired, PORT_CYCLE),
                          opcode = retirement_get(&retired, PORT_OPCODE);
    if (!pc.is_known) {
        add_gap(core, "the PC has unknown bits", batch);
        return;
    }
    core->hart = hart.is_known ? (uint32_t)hart.value : core->hart;
    core->has_run = true;
    struct event stamp = {
        .kind = EVENT_INSTRUCTION,
        .flags = HAS_PC | HAS_TIME | HAS_CYCLE,
        .pc = pc.value,
        .hart = core->hart,
        .time = time.is_known ? time.value : sampler->time,
        .cycle = cycle.is_known ? cycle.value : core->edges,
    };
    if (opcode.is_known)
        retirement_opcode(reader, core->present & PORT_BIT(PORT_TRAP) ? NULL : &core->window,
                          &stamp, (uint32_t)opcode.value);
    if ((core->strobed & WRITE_FIELDS) && (reader->needs & RISCV_EFFECTS))
        strobes_end_instruction(core->strobes, reader, batch);
    bool has_effects = retirement_add(reader, &retired, &stamp, &core->before, batch);
    if (core->strobes)
        strobes_take_instruction(core->strobes, reader, &stamp, batch);
    if (has_effects && (core->present & PORT_EFFECTS) && retirement_needs_effects(reader, &stamp))
        add_effects(reader, core, channel, &stamp, batch);
}

// The channel of the oldest instruction among those in the mask.
static unsigned oldest_of(const struct sampled_core *core, uint64_t mask)
{
    unsigned oldest = (unsigned)__builtin_ctzll(mask);
    const struct probe *order = &core->probes[PORT_ORDER];
    for (uint64_t rest = mask & (mask - 1); rest; rest &= rest - 1) {
        unsigned channel = (unsigned)__builtin_ctzll(rest);
        if (read_probe(order, channel).bits < read_probe(order, oldest).bits)
            oldest = channel;
    }
    return oldest;
}

static void take_strobes(const struct reader *reader, struct sampled_core *core,
                         struct batch *batch)
{
    struct retirement shown;
    uint32_t wanted = core->strobed & wanted_effects(reader);
    if ((wanted & ACCESS_FIELDS) && read_condition(core, PORT_ACCESS)) {
        read_fields(core, ACCESS_FIELDS, 0, &shown);
        strobes_take(core->strobes, reader, STROBE_ACCESS, &shown, batch);
    }
    if ((wanted & WRITE_FIELDS) && read_condition(core, PORT_RD_ENABLE)) {
        read_fields(core, WRITE_FIELDS, 0, &shown);
        strobes_take(core->strobes, reader, STROBE_WRITE, &shown, batch);
    }
}

// Only a change from 0 to 1 is an edge, not one from x.
static bool is_rising(const struct sampled_core *core)
{
    const struct wave_word *now = core->clock->now.words, *next = core->clock->next.words;
    uint64_t rises = ~(now->bits ^ core->clock_flip) & (next->bits ^ core->clock_flip);
    return core->clock->has_changed && (rises & ~(now->unknown | next->unknown) & core->clock_bit);
}

void wave_move_to(struct wave_sampler *sampler, uint64_t time, struct batch *batch)
{
    for (size_t i = 0; i < sampler->cores.count; i++) {
        struct sampled_core *core = sampler->cores.items[i];
        if (!is_rising(core))
            continue;
        core->edges++;
        for (uint64_t mask = read_condition(core, PORT_VALID); mask;) {
            unsigned channel = oldest_of(core, mask);
            retire(sampler, core, channel, batch);
            mask ^= UINT64_C(1) << channel;
        }
        if (core->strobes)
            take_strobes(sampler->reader, core, batch);
    }
    if (sampler->survey.is_on)
        wave_survey_note(&sampler->survey, sampler->changed.items, sampler->changed.count);
    for (size_t i = 0; i < sampler->changed.count; i++) {
        struct wave_wire *wire = sampler->changed.items[i];
        if (wire->width <= 64)
            wire->now.words[0] = wire->next.words[0];
        else
            wire->now = wire->next;
        wire->has_changed = false;
    }
    sampler->changed.count = 0;
    sampler->time = time;
}

void wave_pause(struct wave_sampler *sampler, struct batch *batch)
{
    wave_move_to(sampler, sampler->time, batch);
    // A survey has so many wires that this would be slow, and it reads only their changes.
    for (size_t i = 0; i < sampler->wires.count && !sampler->survey.is_on; i++)
        forget_value(sampler->wires.items[i]);
    for (size_t i = 0; i < sampler->cores.count; i++)
        add_gap(sampler->cores.items[i], "the dump was switched off", batch);
}
