#include "analysis/faults/intervals.h"

#include "analysis/faults/registers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_COVERED_BYTES = 256 << 20
};

struct finder {
    const struct interval_options *options;
    struct interval_receiver receiver;
    struct interval_totals totals;
    bool has_instructions;
    const struct memory_map *byte_map;
    struct register_space registers;
    uint64_t trace_instructions; // also those outside the region
    uint64_t latest_in_trace;    // the number among those of the latest one inside

    bool has_started;
    struct margin origin;    // where the first interval of each byte starts
    uint64_t now;            // by our clock, which never runs backwards
    uint64_t latest_reading; // of the trace's clock
    uint32_t latest_hart;
    struct event previous; // access, in a trace without instructions; zeroed before the first
    uint64_t unsized_count;

    struct open_intervals open;
};

static bool flush(const struct finder *finder, struct interval *interval, struct error *error)
{
    bool done =
        interval->size == 0 || finder->receiver.receive(finder->receiver.context, interval, error);
    interval->size = 0;
    return done;
}

// Adds bytes to the interval, or else hands that over and starts the next.
static inline bool extend(const struct finder *finder, struct interval *interval, uint64_t address,
                          uint64_t size, const struct margin *left, struct error *error)
{
    // The last instruction of the run leaves nothing open.
    if (left->instruction > interval->right.instruction)
        return true;
    if (interval->size == 0 || address != interval->address + interval->size ||
        memcmp(left, &interval->left, sizeof *left) != 0) {
        if (!flush(finder, interval, error))
            return false;
        interval->address = address;
        interval->left = *left;
    }
    interval->size += size;
    return true;
}

static struct margin margin_now(const struct finder *finder, uint64_t pc)
{
    return (struct margin){MAX(finder->totals.instructions, 1) - 1, finder->now, pc};
}

// Ends the open intervals of `size` bytes that lie in one chunk, and opens the next.
static bool touch(struct finder *finder, struct interval *interval, uint64_t address, unsigned size,
                  struct error *error)
{
    const struct memory_map *map = finder->byte_map;
    struct margin next = {interval->right.instruction + 1, finder->now + 1, interval->right.pc};
    unsigned first = address % OPEN_CHUNK_SIZE;
    uint64_t start = address - first, bytes = UINT64_MAX >> (OPEN_CHUNK_SIZE - size) << first;
    struct open_chunk *chunk = open_intervals_chunk(&finder->open, address);
    if (chunk && open_chunk_is_piece(chunk, bytes)) {
        struct margin *open = open_chunk_margin(chunk, first);
        // An instruction that reads a byte and then writes it closes one interval.
        if (open->instruction == next.instruction)
            return true;
        bool done = extend(finder, interval, address, size, open, error);
        *open = next;
        return done;
    }
    uint64_t mapped = chunk ? chunk->mapped : map->count ? memory_map_mask(map, start) : UINT64_MAX;
    bytes &= mapped;
    for (uint64_t rest = bytes; rest; rest &= rest - 1) {
        unsigned offset = (unsigned)__builtin_ctzll(rest);
        const struct margin *open = open_chunk_margin(chunk, offset);
        if (open && open->instruction == next.instruction)
            bytes ^= UINT64_C(1) << offset;
        else if (!extend(finder, interval, start + offset, 1, open ? open : &finder->origin, error))
            return false;
    }
    return bytes == 0 || open_intervals_set(&finder->open, start, mapped, bytes, next) ||
           error_no_memory(error);
}

static bool take_access(struct finder *finder, const struct event *event, struct error *error)
{
    struct interval interval = {.right = margin_now(finder, event->pc),
                                .right_in_trace = finder->latest_in_trace,
                                .is_read = event->kind == EVENT_LOAD};
    finder->unsized_count += event->size == 0;
    for (unsigned done = 0, size; done < event->size; done += size) {
        uint64_t address = event->address + done;
        size = MIN(event->size - done, OPEN_CHUNK_SIZE - (unsigned)(address % OPEN_CHUNK_SIZE));
        if (!touch(finder, &interval, address, size, error))
            return false;
    }
    return flush(finder, &interval, error);
}

static bool take_instruction(struct finder *finder, const struct event *event, struct error *error)
{
    const struct memory_map *map = &finder->options->map;
    // The core has read the integer operands of what a coprocessor issues.
    if ((event->flags & IS_BESIDE_CORE) || (map->count && !(memory_map_mask(map, event->pc) & 1)))
        return true;
    const struct register_uses *uses = register_space_uses(&finder->registers, event);
    if (!uses)
        return error_no_memory(error);
    struct interval interval = {.right = margin_now(finder, event->pc),
                                .right_in_trace = finder->latest_in_trace};
    for (size_t i = 0; i < uses->count; i++) {
        struct register_use use = uses->items[i];
        if (!use.is_read && (event->flags & IS_UNRETIRED))
            break;
        interval.is_read = use.is_read;
        if (!touch(finder, &interval, register_space_address(event->hart, use), use.size, error) ||
            !flush(finder, &interval, error))
            return false;
    }
    return true;
}

// In a trace of accesses alone, whether this one is by another instruction than the one before.
static bool starts_instruction(const struct event *access, const struct event *previous)
{
    if (!is_located_access(previous) || access->pc != previous->pc)
        return true;
    if (access->flags & HAS_TIME)
        return access->time != previous->time;
    return previous->kind != EVENT_LOAD || access->kind != EVENT_STORE;
}

static void advance_clock(struct finder *finder, const struct event *event)
{
    bool is_outside = event->flags & IS_OUTSIDE;
    // What another hart does meanwhile makes no gap.
    if (is_outside && (!finder->has_started || event->hart != finder->latest_hart))
        return;
    enum clock clock = finder->totals.clock;
    uint64_t reading = clock == CLOCK_CYCLES ? event->cycle : event->time;
    uint64_t step = reading - MIN(reading, finder->latest_reading);
    finder->latest_reading += step;
    if (is_outside)
        return;
    if (clock == CLOCK_INSTRUCTIONS) {
        finder->now = margin_now(finder, 0).instruction;
    } else if (finder->has_started) {
        finder->now += step;
    } else {
        finder->now = finder->origin.time = finder->latest_reading;
    }
    finder->has_started = true;
    finder->latest_hart = event->hart;
}

static bool consume(void *context, struct batch *batch, struct error *error)
{
    struct finder *finder = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_MAPPING && finder->registers.code &&
            !code_take_mapping(finder->registers.code, event))
            return error_no_memory(error);
        bool is_access = is_located_access(event);
        if (!is_access && event->kind != EVENT_INSTRUCTION)
            continue;
        bool is_inside = !(event->flags & IS_OUTSIDE);
        finder->has_instructions |= !is_access;
        if (finder->has_instructions) {
            finder->totals.instructions += is_inside && !is_access;
            if (is_inside && !is_access)
                finder->latest_in_trace = finder->trace_instructions;
            finder->trace_instructions += !is_access;
        } else if (is_inside) {
            finder->totals.instructions += starts_instruction(event, &finder->previous);
            finder->previous = *event;
        }
        advance_clock(finder, event);
        if (!is_inside || is_access == (finder->options->registers != 0))
            continue;
        if (!(is_access ? take_access : take_instruction)(finder, event, error))
            return false;
    }
    return true;
}

static bool close_touched(struct finder *finder, struct interval *interval, struct error *error)
{
    uint64_t *numbers = open_intervals_in_order(&finder->open);
    bool done = numbers || error_no_memory(error);
    for (size_t i = 0; done && i < finder->open.chunks.count; i++) {
        uint64_t start = numbers[i] * OPEN_CHUNK_SIZE;
        struct open_chunk *chunk = open_intervals_chunk(&finder->open, start);
        for (uint64_t rest = chunk->touched; done && rest; rest &= rest - 1) {
            unsigned offset = (unsigned)__builtin_ctzll(rest);
            finder->totals.bytes++;
            done = extend(finder, interval, start + offset, 1, open_chunk_margin(chunk, offset),
                          error);
        }
    }
    free(numbers);
    return done;
}

static bool close_mapped(struct finder *finder, struct interval *interval, struct error *error)
{
    const struct memory_map *map = &finder->options->map;
    for (size_t i = 0; i < map->count; i++) {
        uint64_t size = map->items[i].last - map->items[i].first + 1;
        finder->totals.bytes += size;
        for (uint64_t address = map->items[i].first; size > 0; address++, size--) {
            const struct margin *left = open_chunk_margin(
                open_intervals_chunk(&finder->open, address), address % OPEN_CHUNK_SIZE);
            if (!extend(finder, interval, address, 1, left ? left : &finder->origin, error))
                return false;
        }
    }
    return true;
}

static bool close_all(struct finder *finder, struct error *error)
{
    if (!finder->has_started)
        return true;
    finder->totals.duration = finder->now - finder->origin.time + 1;
    struct interval interval = {.right = margin_now(finder, 0),
                                .right_in_trace = finder->latest_in_trace,
                                .is_read = finder->options->ends_in_read,
                                .is_last = true};
    return (finder->options->covers_map ? close_mapped : close_touched)(finder, &interval, error) &&
           flush(finder, &interval, error);
}

static bool check_cover(const struct memory_map *map, struct error *error)
{
    uint64_t room = MAX_COVERED_BYTES;
    for (size_t i = 0; i < map->count; i++) {
        if (map->items[i].last - map->items[i].first >= room)
            return error_set(error, "the memory map to cover is larger than the limit of %d MB",
                             MAX_COVERED_BYTES >> 20);
        room -= map->items[i].last - map->items[i].first + 1;
    }
    return true;
}

static bool check_registers(const struct finder *finder, struct run *run, struct error *error)
{
    const struct register_space *space = &finder->registers;
    const char *name = trace_facts(run->trace)->input->name;
    if (space->unknown_count > 0 && space->unknown_count == finder->totals.instructions)
        return error_set(error, "%s: no instruction is in the ELF file; is that of another build?",
                         name);
    if (space->unknown_count > 0)
        warner_send(&run->warner,
                    "%s: the registers of custom instructions, and of code that is in no ELF "
                    "file, are left out (%" PRIu64 " instructions, the first at 0x%" PRIx64 ")",
                    name, space->unknown_count, space->first_unknown_pc);
    return true;
}

bool intervals_find(struct run *run, const struct interval_options *options,
                    struct interval_receiver receiver, struct interval_totals *totals,
                    struct error *error)
{
    static const struct memory_map every_byte;
    const struct trace_facts *facts = trace_facts(run->trace);
    struct finder finder = {
        .options = options,
        .receiver = receiver,
        .totals.clock = facts->supplies & CONTENT_CYCLES ? CLOCK_CYCLES
                        : facts->supplies & CONTENT_TIME ? CLOCK_TIME
                                                         : CLOCK_INSTRUCTIONS,
        .has_instructions = facts->supplies & CONTENT_INSTRUCTIONS,
        .byte_map = options->registers ? &every_byte : &options->map,
    };
    struct view view = {
        .needs = CONTENT_INSTRUCTIONS | CONTENT_TIME | CONTENT_CYCLES |
                 (options->registers ? CONTENT_OPCODES : CONTENT_MEMORY),
        .context = &finder,
        .consume = consume,
    };
    bool done = (!options->covers_map || check_cover(&options->map, error)) &&
                (!options->registers ||
                 register_space_open(&finder.registers, run, options->registers, error)) &&
                run_read(run, &view, error) && check_registers(&finder, run, error) &&
                close_all(&finder, error);
    if (done && finder.unsized_count > 0)
        warner_send(&run->warner, "%s: accesses of unknown size are left out (%" PRIu64 " of them)",
                    facts->input->name, finder.unsized_count);
    if (done && options->map.count > 0 && finder.open.chunks.count == 0) {
        warner_send(&run->warner,
                    "%s touches no byte of the memory map; is the map of another build?",
                    facts->input->name);
        run->found_nothing = true;
    }
    *totals = finder.totals;
    open_intervals_free(&finder.open);
    register_space_close(&finder.registers);
    return done;
}
