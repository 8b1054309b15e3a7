#include "base/arena.h"

#include "base/pages.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    ALIGNMENT = 8,
    SMALLEST_CHUNK = 4 << 10,
    LARGEST_CHUNK = 512 << 10
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    char padding[48]; // so that items of 64 bytes have a cache line each
    char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = roundup(MAX(size, 1), ALIGNMENT);
    if (size > arena->room) {
        size_t usual = arena->newest ? MIN(arena->newest->size * 2, LARGEST_CHUNK) : SMALLEST_CHUNK;
        size_t chunk_size = MAX(size, usual);
        struct arena_chunk *chunk = pages_allocate(sizeof *chunk + chunk_size);
        if (!chunk)
            return NULL;
        chunk->older = arena->newest;
        chunk->size = chunk_size;
        *arena = (struct arena){chunk, chunk->bytes, chunk_size};
    }
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    if (copy && size > 0)
        memcpy(copy, bytes, size);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_chunk *older = arena->newest->older;
        pages_free(arena->newest, sizeof *arena->newest + arena->newest->size);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}
