#include "analysis/mem/stack_bounds.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    SMALLEST_STACK = 64,
    MAX_UNROLLING = 128, // how far out of order the stores of a fill may come
    MAX_RESERVED = 256,  // above a stack's first use: alignment, arguments, thread-local storage
    MAX_FORGED = 1024,   // the size of a new task's context
    MAX_FILLS = 4096,    // one more forgets the older half
};

// The value repeated over 8 bytes, or 0.
static uint64_t pattern_of(const struct event *store)
{
    if (!(store->flags & HAS_VALUE) || store->size == 0)
        return 0;
    uint64_t pattern = low_bytes(store->value, store->size);
    for (unsigned bits = 8U * store->size; bits < 64; bits *= 2)
        pattern |= pattern << bits;
    return pattern;
}

bool store_keeps_pattern(const struct event *store, struct stack_bounds bounds)
{
    return bounds.pattern && pattern_of(store) == bounds.pattern;
}

bool fills_end_call(struct fills *fills)
{
    uint64_t size = fills->open.end - fills->open.start;
    bool is_fill = fills->pattern && size >= SMALLEST_STACK && fills->stored_bytes >= size;
    fills->open.pattern = fills->pattern;
    fills->pattern = 0;
    if (is_fill && fills->done.count == MAX_FILLS) {
        fills->done.count /= 2;
        memcpy(fills->done.items, fills->done.items + fills->done.count,
               fills->done.count * sizeof *fills->done.items);
    }
    return !is_fill || array_push(&fills->done, fills->open);
}

// A kernel fills a stack, and then forges a context near its end. Near its start lies a canary.
static void note_forging(struct stack_bounds *fill, const struct event *store)
{
    uint64_t reach = MIN(MAX_FORGED, fill->end - fill->start - SMALLEST_STACK / 2);
    if (fill->end - store->address - 1 < reach && !store_keeps_pattern(store, *fill))
        fill->forged = fill->forged ? MIN(fill->forged, store->address) : store->address;
}

bool fills_note_store(struct fills *fills, const struct event *store)
{
    uint64_t pattern = pattern_of(store), start = store->address, end = start + store->size;
    if (pattern != fills->pattern || start > fills->open.end + MAX_UNROLLING ||
        end + MAX_UNROLLING < fills->open.start) {
        if (!fills_end_call(fills))
            return false;
        fills->pattern = pattern;
        fills->open = (struct stack_bounds){start, end};
        fills->stored_bytes = 0;
    }
    fills->open = (struct stack_bounds){MIN(fills->open.start, start), MAX(fills->open.end, end)};
    fills->stored_bytes += store->size;
    if (fills->done.count > 0)
        note_forging(&fills->done.items[fills->done.count - 1], store);
    return true;
}

// A stack that begins elsewhere has only been cut out of this memory, as out of a heap.
static bool begins_near(struct stack_bounds bounds, uint64_t top)
{
    uint64_t size = bounds.end - bounds.start;
    return size >= SMALLEST_STACK && bounds.end - top <= MIN(MAX_RESERVED, size / 2);
}

// Of an array of stacks, the one that holds the address.
static bool find_variable(struct program *program, uint64_t address, struct stack_bounds *bounds)
{
    struct variable variable, element;
    struct error unused;
    if (!program_variable_at(program, address, &variable, &unused))
        return false;
    if (!variable.name)
        return true;
    uint64_t start = variable.start, size = variable.size;
    char first[256];
    snprintf(first, sizeof first, "%s[0]", variable.symbol);
    if (variable.field[0]) {
        start = variable.field_start;
        size = variable.field_size;
    } else if (program_variable_named(program, first, &element, &unused) &&
               element.field_size >= SMALLEST_STACK) {
        size = element.field_size;
        start += (address - start) / size * size;
    }
    *bounds = (struct stack_bounds){start, start + size};
    return true;
}

bool stack_bounds_find(const struct fills *fills, struct program *program, uint64_t top,
                       struct stack_bounds *bounds)
{
    *bounds = (struct stack_bounds){0};
    if (program && !find_variable(program, top - 1, bounds))
        return false;
    if (!begins_near(*bounds, top))
        *bounds = (struct stack_bounds){0};
    for (size_t i = fills->done.count; i-- > 0;) {
        struct stack_bounds fill = fills->done.items[i];
        if (top <= fill.start || top > fill.end)
            continue;
        // The last stack of a heap is near the end of that variable too.
        bool is_elsewhere = fill.start > bounds->start + MAX_RESERVED || bounds->end == 0;
        if (begins_near(fill, top) && is_elsewhere)
            *bounds = fill;
        bounds->pattern = fill.pattern;
        bounds->forged = begins_near(fill, top) ? fill.forged : 0;
        break;
    }
    return true;
}

bool stack_leaves_variable(struct program *program, uint64_t from, uint64_t to)
{
    struct variable left, entered;
    struct error unused;
    return program && program_variable_at(program, from - 1, &left, &unused) &&
           program_variable_at(program, to - 1, &entered, &unused) && left.start != entered.start;
}
