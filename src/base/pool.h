// Items of one size, of which many are released at a time. Their places are used again in order of
// address, so items that are made together lie together. A list of free items would scatter them.
#pragma once

#include "base/arena.h"
#include "base/array.h"

// A zeroed pool is empty.
struct pool {
    char *next, *end; // what is left to search of one slab
    size_t next_slab;
    ARRAY(char *) slabs;
    struct arena storage;
};

// The slow half of pool_take.
bool pool_advance(struct pool *pool, size_t item_size);

// An item that is zeroed, or as its last user left it. NULL when memory runs out. `mark` is the
// offset of a bool in it, which the user sets, and clears to release the item.
static inline void *pool_take(struct pool *pool, size_t item_size, size_t mark)
{
    while (pool->next != pool->end || pool_advance(pool, item_size)) {
        char *item = pool->next;
        pool->next += item_size;
        if (!item[mark])
            return item;
    }
    return NULL;
}

// Lets pool_take find all the items that have been released.
void pool_rewind(struct pool *pool);

void pool_free(struct pool *pool);
