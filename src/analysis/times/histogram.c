#include "analysis/times/histogram.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_EXACT_VALUES = 256
};

static bool add_counts(struct histogram *histogram, const struct map *counts)
{
    struct map *own = &histogram->counts;
    for (size_t i = 0; i < counts->capacity; i++) {
        uint64_t value = counts->slots[i].key, count = counts->slots[i].value;
        value = histogram->is_rounded ? histogram_round(value) : value;
        if (count > 0 && !map_put(own, value, map_get(own, value) + count))
            return false;
    }
    return true;
}

static bool start_rounding(struct histogram *histogram)
{
    struct map exact = histogram->counts;
    histogram->counts = (struct map){0};
    histogram->is_rounded = true;
    bool done = add_counts(histogram, &exact);
    map_free(&exact);
    return done;
}

static bool keep_bounded(struct histogram *histogram)
{
    return histogram->is_rounded || histogram->counts.count <= MAX_EXACT_VALUES ||
           start_rounding(histogram);
}

bool histogram_add_new(struct histogram *histogram, uint64_t key)
{
    return map_put(&histogram->counts, key, 1) && keep_bounded(histogram);
}

bool histogram_add_all(struct histogram *histogram, const struct histogram *more)
{
    if (more->count == 0)
        return true;
    histogram->min = histogram->count > 0 ? MIN(histogram->min, more->min) : more->min;
    histogram->max = MAX(histogram->max, more->max);
    histogram->count += more->count;
    return (histogram->is_rounded || !more->is_rounded || start_rounding(histogram)) &&
           add_counts(histogram, &more->counts) && keep_bounded(histogram);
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
