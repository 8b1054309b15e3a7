#include "program/spans.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

// Below this, clearing the radix sort's counters costs more than it saves.
enum {
    FEW_SPANS = 48
};

static void insertion_sort(struct address_span *spans, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct address_span span = spans[i];
        size_t place = i;
        for (; place > 0 && spans[place - 1].start > span.start; place--)
            spans[place] = spans[place - 1];
        spans[place] = span;
    }
}

static void sort_by_byte(const struct address_span *from, struct address_span *to, size_t count,
                         unsigned shift)
{
    size_t places[257] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift & 0xff) + 1]++;
    for (size_t i = 1; i < 256; i++)
        places[i] += places[i - 1];
    for (size_t i = 0; i < count; i++)
        to[places[from[i].start >> shift & 0xff]++] = from[i];
}

static bool is_sorted(const span_list *list)
{
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i - 1].start > list->items[i].start)
            return false;
    }
    return true;
}

bool span_list_sort(span_list *list)
{
    if (list->count <= FEW_SPANS) {
        insertion_sort(list->items, list->count);
        return true;
    }
    if (is_sorted(list))
        return true;
    struct address_span *spare = malloc(list->count * sizeof *spare);
    if (!spare)
        return false;
    uint64_t varying_bits = 0;
    for (size_t i = 1; i < list->count; i++)
        varying_bits |= list->items[i].start ^ list->items[0].start;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((varying_bits >> shift & 0xff) == 0)
            continue;
        struct address_span *sorted = spare;
        sort_by_byte(list->items, sorted, list->count, shift);
        spare = list->items;
        *list = (span_list){sorted, list->count, list->count};
    }
    free(spare);
    return true;
}

// The ranges that a sweep has entered, with the greatest value first.
struct heap {
    struct address_span *items;
    size_t count;
};

static void heap_push(struct heap *heap, struct address_span span)
{
    size_t place = heap->count++;
    for (; place > 0 && heap->items[(place - 1) / 2].value < span.value; place = (place - 1) / 2)
        heap->items[place] = heap->items[(place - 1) / 2];
    heap->items[place] = span;
}

static void heap_pop(struct heap *heap)
{
    struct address_span last = heap->items[--heap->count];
    size_t place = 0;
    for (size_t child = 1; child < heap->count; child = 2 * place + 1) {
        child += child + 1 < heap->count && heap->items[child + 1].value > heap->items[child].value;
        if (heap->items[child].value <= last.value)
            break;
        heap->items[place] = heap->items[child];
        place = child;
    }
    heap->items[place] = last;
}

// Writes at most two boundaries for each range, and returns their number.
static size_t sweep(span_list *sorted, uint64_t *starts, uint32_t *values)
{
    // The heap grows in the part of the list that has been passed.
    struct heap open = {sorted->items, 0};
    size_t count = 0, next = 0;
    while (next < sorted->count || open.count > 0) {
        uint64_t at = MIN(next < sorted->count ? sorted->items[next].start : UINT64_MAX,
                          open.count > 0 ? open.items[0].end : UINT64_MAX);
        while (next < sorted->count && sorted->items[next].start == at)
            heap_push(&open, sorted->items[next++]);
        while (open.count > 0 && open.items[0].end <= at)
            heap_pop(&open);
        uint32_t value = open.count > 0 ? open.items[0].value : 0;
        if (count == 0 || values[count - 1] != value) {
            starts[count] = at;
            values[count++] = value;
        }
    }
    return count;
}

bool spans_build(struct spans *spans, span_list *list, struct arena *arena)
{
    *spans = (struct spans){0};
    if (list->count == 0)
        return true;
    uint64_t *starts = arena_allocate(arena, 2 * list->count * sizeof *starts);
    uint32_t *values = arena_allocate(arena, 2 * list->count * sizeof *values);
    if (!starts || !values || !span_list_sort(list))
        return false;
    size_t count = sweep(list, starts, values);
    list->count = 0;
    spans->values = values;
    return boundaries_index(&spans->starts, starts, count, arena);
}
