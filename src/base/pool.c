#include "base/pool.h"

#include <stdlib.h>

enum {
    SLAB_ITEMS = 32
};

bool pool_advance(struct pool *pool, size_t item_size)
{
    if (pool->next_slab == pool->slabs.count) {
        char *slab = arena_allocate(&pool->storage, SLAB_ITEMS * item_size);
        if (!slab || !array_push(&pool->slabs, slab))
            return false;
    }
    pool->next = pool->slabs.items[pool->next_slab++];
    pool->end = pool->next + SLAB_ITEMS * item_size;
    return true;
}

void pool_rewind(struct pool *pool)
{
    pool->next = pool->end = NULL;
    pool->next_slab = 0;
}

void pool_free(struct pool *pool)
{
    free(pool->slabs.items);
    arena_free(&pool->storage);
    *pool = (struct pool){0};
}
