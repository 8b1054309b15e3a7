#include "analysis/profile/tally.h"

#include "base/radix_sort.h"

#include <stdlib.h>

struct tally *tallies_get(struct tallies *tallies, struct tally_key key)
{
    const uint32_t *parts = key.parts;
    uint64_t hash = ((uint64_t)parts[0] << 32 | parts[1]) * 0xff51afd7ed558ccd +
                    ((uint64_t)parts[3] << 32 | parts[2]);
    // Keys whose hashes collide take the hashes that follow.
    for (uint64_t number; (number = map_get(&tallies->numbers, hash)); hash++) {
        if (tally_key_equals(&tallies->items[number - 1].key, &key))
            return &tallies->items[number - 1];
    }
    return array_reserve(tallies, 1) && map_put(&tallies->numbers, hash, tallies->count + 1) &&
                   array_push(tallies, (struct tally){key})
               ? &tallies->items[tallies->count - 1]
               : NULL;
}

bool tallies_add(struct tallies *tallies, const struct tally *more)
{
    struct tally *tally = tallies_get(tallies, more->key);
    if (tally)
        tally_add(tally, more);
    return tally != NULL;
}

// By this part of the keys, and the next.
static bool sort_by_parts(const struct tallies *tallies, struct sort_item *order, size_t part)
{
    for (size_t i = 0; i < tallies->count; i++) {
        const uint32_t *parts = tallies->items[order[i].index].key.parts;
        order[i].key = (uint64_t)parts[part] << 32 | parts[part + 1];
    }
    return radix_sort(order, tallies->count);
}

// Moves the tallies along the cycles of the permutation, which needs no second table.
static void put_in_order(struct tallies *tallies, struct sort_item *order)
{
    for (size_t start = 0; start < tallies->count; start++) {
        struct tally first = tallies->items[start];
        for (size_t at = start, from; (from = order[at].index) != at; at = from) {
            tallies->items[at] = from == start ? first : tallies->items[from];
            order[at].index = at;
        }
    }
}

bool tallies_sort(struct tallies *tallies)
{
    map_free(&tallies->numbers);
    struct sort_item *order = calloc(tallies->count + 1, sizeof *order);
    for (size_t i = 0; order && i < tallies->count; i++)
        order[i].index = i;
    bool done = order && sort_by_parts(tallies, order, 2) && sort_by_parts(tallies, order, 0);
    if (done)
        put_in_order(tallies, order);
    free(order);
    size_t kept = 0;
    for (size_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = &tallies->items[i];
        if (kept > 0 && tally_key_equals(&tallies->items[kept - 1].key, &tally->key))
            tally_add(&tallies->items[kept - 1], tally);
        else if (!cost_is_zero(tally->cost) || tally->count || tally->nested_calls)
            tallies->items[kept++] = *tally;
    }
    tallies->count = kept;
    return done;
}

void tallies_free(struct tallies *tallies)
{
    free(tallies->items);
    map_free(&tallies->numbers);
    *tallies = (struct tallies){0};
}
