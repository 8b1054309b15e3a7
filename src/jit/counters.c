// Gives each count to its trace or label.
//
// A count names its owner by an id or an address, and neither is unique. But a flush is written in
// order of compilation, leaving out zeros, so a count belongs to the first counter of that name
// after the one that the count before it went to.
#include "jit/reader.h"

#include <stdlib.h>

// The kinds of counter, in the order of the letters that the log has for them.
enum counter_kind {
    COUNTS_ENTRY,
    COUNTS_BRIDGE,
    COUNTS_LABEL
};

static const char kind_letters[] = {'e', 'b', 'l'};

struct places {
    size_t *items;
    size_t count, capacity;
};

// Counters are indexed only at a flush, since it is the stitch record after a trace's ops that
// tells a bridge from an entry.
static bool index_counter(struct jit_counters *counters, size_t place)
{
    struct jit_counter counter = counters->list.items[place];
    const struct jit_trace *trace = counter.trace;
    struct map *map = &counters->by_number[COUNTS_ENTRY];
    uint64_t number = trace->id;
    if (counter.label) {
        map = &counters->by_number[COUNTS_LABEL];
        number = trace->labels.items[counter.label - 1].place.descr;
    } else if (trace->kind == JIT_BRIDGE) {
        map = &counters->by_number[COUNTS_BRIDGE];
        number = trace->guard.descr;
    }
    struct places *places = map_get_pointer(map, number);
    if (!places) {
        places = calloc(1, sizeof *places);
        if (!places || !map_put_pointer(map, number, places)) {
            free(places);
            return false;
        }
    }
    return array_push(places, place);
}

static const size_t *first_from(const struct places *places, size_t from)
{
    size_t low = 0, high = places->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (places->items[middle] < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < places->count ? &places->items[low] : NULL;
}

bool jit_read_counter(struct jit_reader *reader, bool starts_flush)
{
    struct jit_counters *counters = &reader->counters;
    uint64_t number = jit_take_word(reader);
    uint8_t letter = cursor_u8(&reader->cursor);
    uint64_t count = cursor_u64(&reader->cursor);
    if (reader->cursor.failed)
        return true;
    const char *kind = memchr(kind_letters, letter, sizeof kind_letters);
    if (!kind)
        return jit_fault(reader, "unknown kind 0x%02x of counter", letter);
    reader->log->has_counters = true;
    if (starts_flush)
        counters->next = counters->process_start;
    for (; counters->indexed < counters->list.count; counters->indexed++) {
        if (!index_counter(counters, counters->indexed))
            return error_no_memory(reader->error);
        counters->list.items[counters->indexed].trace->counted =
            counters->indexed >= counters->process_start;
    }

    // Counts of stubs, and of code from before logging began, have no owner.
    const struct places *places =
        map_get_pointer(&counters->by_number[kind - kind_letters], number);
    const size_t *place = places ? first_from(places, counters->next) : NULL;
    if (!place)
        return true;
    struct jit_counter owner = counters->list.items[*place];
    jit_add_count(owner.label ? &owner.trace->labels.items[owner.label - 1].count
                              : &owner.trace->entry_count,
                  count);
    counters->next = *place + 1;
    return true;
}

void jit_finish_counters(struct jit_counters *counters, bool flush_was_cut)
{
    for (size_t i = counters->next; flush_was_cut && i < counters->list.count; i++)
        counters->list.items[i].trace->counted = false;
    for (size_t kind = 0; kind < COUNT_OF(counters->by_number); kind++) {
        struct map *map = &counters->by_number[kind];
        for (size_t i = 0; i < map->capacity; i++) {
            struct places *places = map->slots[i].pointer;
            if (places)
                free(places->items);
            free(places);
        }
        map_free(map);
    }
    free(counters->list.items);
}
