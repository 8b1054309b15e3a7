// The spread of any number of values, in bounded memory.
//
// Values are kept exactly until there are too many different ones. From then on each is rounded to
// its eight highest bits, which moves a percentile by less than 0.4%.
#pragma once

#include "base/map.h"

// A zeroed histogram is empty.
struct histogram {
    uint64_t count, min, max;
    struct map counts; // by value
    bool is_rounded;
};

struct histogram_spread {
    uint64_t count, min, median, p99, max;
};

// The middle of the values that share the eight highest bits.
static inline uint64_t histogram_round(uint64_t value)
{
    unsigned dropped = 56 - (unsigned)__builtin_clzll(value | 0xff);
    return (value >> dropped << dropped) | (UINT64_C(1) << dropped >> 1);
}

// The slow half of histogram_add.
bool histogram_add_new(struct histogram *histogram, uint64_t key);

// False when memory runs out.
static inline bool histogram_add(struct histogram *histogram, uint64_t value)
{
    if (histogram->count++ == 0 || value < histogram->min)
        histogram->min = value;
    if (value > histogram->max)
        histogram->max = value;
    uint64_t key = histogram->is_rounded ? histogram_round(value) : value;
    struct map_slot *slot = histogram->counts.slots ? map_probe(&histogram->counts, key) : NULL;
    if (!slot || !slot->value)
        return histogram_add_new(histogram, key);
    slot->value++;
    return true;
}

bool histogram_add_all(struct histogram *histogram, const struct histogram *more);

// A percentile is the least value that so many of them do not exceed. False when memory runs out.
bool histogram_spread(const struct histogram *histogram, struct histogram_spread *spread);

void histogram_free(struct histogram *histogram);
