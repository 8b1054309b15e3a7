#include "analysis/profile/tally.h"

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

static int compare_keys(const void *left, const void *right)
{
    const uint32_t *a = ((const struct tally *)left)->key.parts;
    const uint32_t *b = ((const struct tally *)right)->key.parts;
    size_t i = 0;
    while (i + 1 < TALLY_KEY_SIZE && a[i] == b[i])
        i++;
    return COMPARE(a[i], b[i]);
}

void tallies_sort(struct tallies *tallies)
{
    map_free(&tallies->numbers);
    array_sort(tallies, compare_keys);
    size_t kept = 0;
    for (size_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = &tallies->items[i];
        if (kept > 0 && tally_key_equals(&tallies->items[kept - 1].key, &tally->key))
            tally_add(&tallies->items[kept - 1], tally);
        else if (!cost_is_zero(tally->cost) || tally->count || tally->nested_calls)
            tallies->items[kept++] = *tally;
    }
    tallies->count = kept;
}

void tallies_free(struct tallies *tallies)
{
    free(tallies->items);
    map_free(&tallies->numbers);
    *tallies = (struct tallies){0};
}
