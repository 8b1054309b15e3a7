// Makes recursion count once in a total.
//
// During profile_walk, this counts how often each key (a function, or a row of a table) is on the
// path from the root. Only the outermost occurrence adds its total: in main > fib > fib, the total
// of the first fib already includes the second.
#pragma once

#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>

// A zeroed one has no keys.
struct path_counts {
    ARRAY(uint32_t) by_key;
};

// Makes room for the keys below `count`. False when memory runs out.
static inline bool path_counts_grow(struct path_counts *counts, size_t count)
{
    while (counts->by_key.count < count) {
        if (!array_push(&counts->by_key, 0))
            return false;
    }
    return true;
}

static inline bool path_counts_has(const struct path_counts *counts, size_t key)
{
    return counts->by_key.items[key] > 0;
}

static inline void path_counts_enter(struct path_counts *counts, size_t key)
{
    counts->by_key.items[key]++;
}

// True if this was the key's outermost occurrence.
static inline bool path_counts_leave(struct path_counts *counts, size_t key)
{
    return --counts->by_key.items[key] == 0;
}

static inline void path_counts_free(struct path_counts *counts)
{
    free(counts->by_key.items);
}
