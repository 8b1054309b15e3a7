#include "analysis/faults/intervals.h"

#include "base/map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    CHUNK_SIZE = 64,
    MAX_COVERED_BYTES = 256 << 20,
};

// Where the open interval of each byte starts.
struct chunk {
    uint64_t start;
    uint64_t mapped, touched; // a bit for each byte
    struct margin open[CHUNK_SIZE];
};

struct finder {
    const struct interval_options *options;
    struct interval_receiver receiver;
    struct interval_totals totals;
    bool has_instructions;

    bool has_started;
    struct margin origin;    // where the first interval of each byte starts
    uint64_t now;            // by our clock, which never runs backwards
    uint64_t latest_reading; // of the trace's clock
    uint32_t latest_hart;
    struct event previous; // access, in a trace without instructions; zeroed before the first
    uint64_t unsized_count;

    struct map by_number;
    ARRAY(struct chunk *) chunks;
    struct arena storage;
    struct chunk unmapped; // stands for every chunk that has no mapped byte
};

static struct chunk *add_chunk(struct finder *finder, uint64_t start)
{
    const struct memory_map *map = &finder->options->map;
    uint64_t mapped = map->count > 0 ? memory_map_mask(map, start) : UINT64_MAX;
    if (mapped == 0)
        return &finder->unmapped;
    struct chunk *chunk = arena_allocate(&finder->storage, sizeof *chunk);
    if (!chunk || !array_push(&finder->chunks, chunk) ||
        !map_put_pointer(&finder->by_number, start / CHUNK_SIZE, chunk))
        return NULL;
    chunk->start = start;
    chunk->mapped = mapped;
    for (size_t i = 0; i < CHUNK_SIZE; i++)
        chunk->open[i] = finder->origin;
    return chunk;
}

static bool flush(const struct finder *finder, struct interval *interval, struct error *error)
{
    bool done =
        interval->size == 0 || finder->receiver.receive(finder->receiver.context, interval, error);
    interval->size = 0;
    return done;
}

// Adds a byte to the interval, or else hands that over and starts the next.
static inline bool extend(const struct finder *finder, struct interval *interval, uint64_t address,
                          const struct margin *left, struct error *error)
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
    interval->size++;
    return true;
}

static struct margin margin_now(const struct finder *finder, uint64_t pc)
{
    return (struct margin){MAX(finder->totals.instructions, 1) - 1, finder->now, pc};
}

static bool take_access(struct finder *finder, const struct event *event, struct error *error)
{
    struct interval interval = {.right = margin_now(finder, event->pc),
                                .is_read = event->kind == EVENT_LOAD};
    struct margin next = {interval.right.instruction + 1, finder->now + 1, event->pc};
    struct chunk *chunk = NULL;
    finder->unsized_count += event->size == 0;
    for (size_t i = 0; i < event->size; i++) {
        uint64_t address = event->address + i, offset = address % CHUNK_SIZE;
        if (!chunk || offset == 0) {
            chunk = map_get_pointer(&finder->by_number, address / CHUNK_SIZE);
            if (!chunk && !(chunk = add_chunk(finder, address - offset)))
                return error_no_memory(error);
        }
        // An instruction that reads a byte and then writes it closes one interval.
        if (!(chunk->mapped >> offset & 1) || chunk->open[offset].instruction == next.instruction)
            continue;
        if (!extend(finder, &interval, address, &chunk->open[offset], error))
            return false;
        chunk->open[offset] = next;
        chunk->touched |= UINT64_C(1) << offset;
    }
    return flush(finder, &interval, error);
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
        bool is_access = is_located_access(event);
        if (!is_access && event->kind != EVENT_INSTRUCTION)
            continue;
        bool is_inside = !(event->flags & IS_OUTSIDE);
        finder->has_instructions |= !is_access;
        if (finder->has_instructions) {
            finder->totals.instructions += is_inside && !is_access;
        } else if (is_inside) {
            finder->totals.instructions += starts_instruction(event, &finder->previous);
            finder->previous = *event;
        }
        advance_clock(finder, event);
        if (is_inside && is_access && !take_access(finder, event, error))
            return false;
    }
    return true;
}

static int compare_chunks(const void *a, const void *b)
{
    return COMPARE((*(struct chunk *const *)a)->start, (*(struct chunk *const *)b)->start);
}

static bool close_touched(struct finder *finder, struct interval *interval, struct error *error)
{
    array_sort(&finder->chunks, compare_chunks);
    for (size_t i = 0; i < finder->chunks.count; i++) {
        const struct chunk *chunk = finder->chunks.items[i];
        for (uint64_t rest = chunk->touched; rest; rest &= rest - 1) {
            size_t offset = (size_t)__builtin_ctzll(rest);
            finder->totals.bytes++;
            if (!extend(finder, interval, chunk->start + offset, &chunk->open[offset], error))
                return false;
        }
    }
    return true;
}

static bool close_mapped(struct finder *finder, struct interval *interval, struct error *error)
{
    const struct memory_map *map = &finder->options->map;
    for (size_t i = 0; i < map->count; i++) {
        uint64_t size = map->items[i].last - map->items[i].first + 1;
        finder->totals.bytes += size;
        for (uint64_t address = map->items[i].first; size > 0; address++, size--) {
            const struct chunk *chunk = map_get_pointer(&finder->by_number, address / CHUNK_SIZE);
            const struct margin *left =
                chunk ? &chunk->open[address % CHUNK_SIZE] : &finder->origin;
            if (!extend(finder, interval, address, left, error))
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
    struct interval interval = {
        .right = margin_now(finder, 0), .is_read = finder->options->ends_in_read, .is_last = true};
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

static bool is_map_touched(const struct finder *finder)
{
    for (size_t i = 0; i < finder->chunks.count; i++) {
        if (finder->chunks.items[i]->touched)
            return true;
    }
    return false;
}

bool intervals_find(struct run *run, const struct interval_options *options,
                    struct interval_receiver receiver, struct interval_totals *totals,
                    struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    struct finder finder = {
        .options = options,
        .receiver = receiver,
        .totals.clock = facts->supplies & CONTENT_CYCLES ? CLOCK_CYCLES
                        : facts->supplies & CONTENT_TIME ? CLOCK_TIME
                                                         : CLOCK_INSTRUCTIONS,
        .has_instructions = facts->supplies & CONTENT_INSTRUCTIONS,
    };
    struct view view = {
        .needs = CONTENT_INSTRUCTIONS | CONTENT_MEMORY | CONTENT_TIME | CONTENT_CYCLES,
        .context = &finder,
        .consume = consume,
    };
    bool done = (!options->covers_map || check_cover(&options->map, error)) &&
                run_read(run, &view, error) && close_all(&finder, error);
    if (done && finder.unsized_count > 0)
        warner_send(&run->warner, "%s: accesses of unknown size are left out (%" PRIu64 " of them)",
                    facts->input->name, finder.unsized_count);
    if (done && options->map.count > 0 && !is_map_touched(&finder)) {
        warner_send(&run->warner,
                    "%s touches no byte of the memory map; is the map of another build?",
                    facts->input->name);
        run->found_nothing = true;
    }
    *totals = finder.totals;
    map_free(&finder.by_number);
    free(finder.chunks.items);
    arena_free(&finder.storage);
    return done;
}
