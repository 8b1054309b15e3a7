#include "base/radix_sort.h"

#include <stdlib.h>
#include <string.h>

enum {
    DIGIT_BITS = 10,
    DIGITS = 1 << DIGIT_BITS,
};

static void sort_by_digit(struct sort_item *to, const struct sort_item *from, size_t count,
                          unsigned shift)
{
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    for (size_t digit = 0, place = 0; digit < DIGITS; digit++) {
        place += places[digit];
        places[digit] = place - places[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

bool radix_sort(struct sort_item *items, size_t count)
{
    uint64_t differing = 0; // the bits that not all keys share
    for (size_t i = 1; i < count; i++)
        differing |= items[i].key ^ items[0].key;
    if (!differing)
        return true;
    struct sort_item *spare = reallocarray(NULL, count, sizeof *spare);
    if (!spare)
        return false;
    struct sort_item *from = items, *to = spare;
    while (differing) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        sort_by_digit(to, from, count, shift);
        struct sort_item *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
    return true;
}
