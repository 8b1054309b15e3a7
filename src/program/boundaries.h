// A sorted list of addresses, with a quick search for the position of any address in it.
//
// A binary search through a large table misses the cache at each step, so the range is first cut
// into equal buckets, and a search looks only at the few addresses in one bucket.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

// A zeroed list is empty.
struct boundaries {
    const uint64_t *addresses;
    const uint32_t *buckets; // how many addresses lie before each bucket, and after them the count
    uint64_t first, last;
    uint32_t count, bucket_shift;
};

// Borrows the addresses, of which there is at least one. False when memory runs out.
bool boundaries_index(struct boundaries *boundaries, const uint64_t *addresses, size_t count,
                      struct arena *arena);

// How many of the addresses are at or below `address`.
static inline size_t boundaries_up_to(const struct boundaries *boundaries, uint64_t address)
{
    if (address < boundaries->first)
        return 0;
    if (address >= boundaries->last)
        return boundaries->count;
    const uint32_t *bucket =
        &boundaries->buckets[(address - boundaries->first) >> boundaries->bucket_shift];
    // Written for a conditional move: the branch could not be predicted.
    size_t low = bucket[0];
    for (size_t choices = bucket[1] - low + 1; choices > 1; choices -= choices / 2)
        low += boundaries->addresses[low + choices / 2 - 1] <= address ? choices / 2 : 0;
    return low;
}
