// Memory for many small things that die together. Nothing in an arena ever moves.
#pragma once

#include <stddef.h>

// A zeroed arena is empty.
struct arena {
    struct arena_chunk *newest;
    char *next;
    size_t room;
};

// Zeroed, and aligned for pointers and 64-bit numbers. NULL when memory runs out.
void *arena_allocate(struct arena *arena, size_t size);

// A copy of the bytes with a NUL after them. NULL when memory runs out.
void *arena_copy(struct arena *arena, const void *bytes, size_t size);

// Releases everything and leaves the arena empty.
void arena_free(struct arena *arena);
