#include "analysis/times/histogram.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_EXACT_VALUES = 256
};

bool histogram_add_new(struct histogram *histogram, uint64_t key)
{
    if (!map_put(&histogram->counts, key, 1))
        return false;
    if (histogram->is_rounded || histogram->counts.count <= MAX_EXACT_VALUES)
        return true;
    struct map exact = histogram->counts, *rounded = &histogram->counts;
    *rounded = (struct map){0};
    histogram->is_rounded = true;
    bool done = true;
    for (size_t i = 0; i < exact.capacity && done; i++) {
        uint64_t value = histogram_round(exact.slots[i].key), count = exact.slots[i].value;
        done = count == 0 || map_put(rounded, value, map_get(rounded, value) + count);
    }
    map_free(&exact);
    return done;
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(((const struct map_slot *)a)->key, ((const struct map_slot *)b)->key);
}

// `rank` counts from 1.
static uint64_t value_at(const struct histogram *histogram, const struct map_slot *sorted,
                         uint64_t rank)
{
    if (rank == histogram->count)
        return histogram->max;
    for (; rank > sorted->value; sorted++)
        rank -= sorted->value;
    return MIN(MAX(sorted->key, histogram->min), histogram->max);
}

bool histogram_spread(const struct histogram *histogram, struct histogram_spread *spread)
{
    uint64_t count = histogram->count;
    *spread = (struct histogram_spread){count, histogram->min, .max = histogram->max};
    if (count == 0)
        return true;
    const struct map *counts = &histogram->counts;
    struct map_slot *sorted = malloc(counts->capacity * sizeof *sorted);
    if (!sorted)
        return false;
    memcpy(sorted, counts->slots, counts->capacity * sizeof *sorted); // free slots count 0 times
    qsort(sorted, counts->capacity, sizeof *sorted, compare_keys);
    spread->median = value_at(histogram, sorted, count - count / 2);
    spread->p99 = value_at(histogram, sorted, count - count / 100);
    free(sorted);
    return true;
}

void histogram_free(struct histogram *histogram)
{
    map_free(&histogram->counts);
}
