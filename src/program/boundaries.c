#include "program/boundaries.h"

enum {
    ADDRESSES_PER_BUCKET = 4 // at least, on average
};

bool boundaries_index(struct boundaries *boundaries, const uint64_t *addresses, size_t count,
                      struct arena *arena)
{
    uint64_t first = addresses[0], last = addresses[count - 1];
    unsigned shift = 0;
    while ((last - first) >> shift > count / ADDRESSES_PER_BUCKET + 1)
        shift++;
    size_t bucket_count = ((last - first) >> shift) + 1;
    uint32_t *buckets = arena_allocate(arena, (bucket_count + 1) * sizeof *buckets);
    if (!buckets || count > UINT32_MAX)
        return false;
    for (size_t i = 0; i < count; i++)
        buckets[((addresses[i] - first) >> shift) + 1] = (uint32_t)i + 1;
    for (size_t i = 1; i <= bucket_count; i++)
        buckets[i] = buckets[i] ? buckets[i] : buckets[i - 1];
    *boundaries = (struct boundaries){addresses, buckets, first, last, (uint32_t)count, shift};
    return true;
}
