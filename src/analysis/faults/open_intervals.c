#include "analysis/faults/open_intervals.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool open_intervals_set(struct open_intervals *open, uint64_t address, uint64_t mapped,
                        uint64_t bytes, struct margin margin)
{
    struct open_chunk *old = open_intervals_chunk(open, address);
    uint64_t touched = bytes, starts = bytes & ~(bytes << 1);
    if (old) {
        // What is left of a piece after the new bytes is a piece of its own.
        starts |= (old->starts | (bytes << 1 & old->touched)) & ~bytes;
        touched |= old->touched;
    }
    struct margin margins[OPEN_CHUNK_SIZE];
    size_t count = 0;
    for (uint64_t rest = starts; rest; rest &= rest - 1) {
        unsigned offset = (unsigned)__builtin_ctzll(rest);
        const struct margin *kept = bytes >> offset & 1 ? NULL : open_chunk_margin(old, offset);
        margins[count++] = kept ? *kept : margin;
    }
    struct open_chunk *chunk = malloc(sizeof *chunk + count * sizeof *margins);
    if (!chunk || !map_put_pointer(&open->chunks, address / OPEN_CHUNK_SIZE, chunk)) {
        free(chunk);
        return false;
    }
    *chunk = (struct open_chunk){old ? old->mapped : mapped, touched, starts};
    memcpy(chunk->margins, margins, count * sizeof *margins);
    free(old);
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t *open_intervals_in_order(const struct open_intervals *open)
{
    uint64_t *numbers = malloc((open->chunks.count + 1) * sizeof *numbers);
    if (!numbers)
        return NULL;
    size_t count = 0;
    for (size_t i = 0; i < open->chunks.capacity; i++) {
        if (open->chunks.slots[i].pointer)
            numbers[count++] = open->chunks.slots[i].key;
    }
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    return numbers;
}

void open_intervals_free(struct open_intervals *open)
{
    for (size_t i = 0; i < open->chunks.capacity; i++)
        free(open->chunks.slots[i].pointer);
    map_free(&open->chunks);
}
