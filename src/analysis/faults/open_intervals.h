// Where the open interval of each touched byte starts.
//
// Memory is cut into chunks of 64 bytes. Adjacent bytes that one instruction touched share a
// margin, so a word costs 24 bytes, and a chunk about 80 more.
#pragma once

#include "base/map.h"

enum {
    OPEN_CHUNK_SIZE = 64
};

// One end of an interval. Both ends are inclusive.
struct margin {
    uint64_t instruction, time;
    uint64_t pc; // of the access before the interval or at its end; 0 if there is none
};

// Bit n of a mask is byte n of the chunk. A piece is a run of touched bytes with one margin.
struct open_chunk {
    uint64_t mapped, touched;
    uint64_t starts;         // the first byte of each piece
    struct margin margins[]; // one for each piece
};

// Chunks by their address over OPEN_CHUNK_SIZE. A zeroed one is empty.
struct open_intervals {
    struct map chunks;
};

static inline struct open_chunk *open_intervals_chunk(const struct open_intervals *open,
                                                      uint64_t address)
{
    return map_get_pointer(&open->chunks, address / OPEN_CHUNK_SIZE);
}

// The margin of a byte, or NULL if it has not been touched. `chunk` may be NULL.
static inline struct margin *open_chunk_margin(struct open_chunk *chunk, unsigned offset)
{
    if (!chunk || !(chunk->touched >> offset & 1))
        return NULL;
    return &chunk->margins[__builtin_popcountll(chunk->starts << (63 - offset)) - 1];
}

// True if these adjacent bytes are exactly one piece, whose margin can then be set in place.
static inline bool open_chunk_is_piece(const struct open_chunk *chunk, uint64_t bytes)
{
    uint64_t first = bytes & -bytes, next = bytes + first;
    return (chunk->touched & bytes) == bytes && (chunk->starts & bytes) == first &&
           !(chunk->touched & ~chunk->starts & next);
}

// Gives some bytes of the chunk at `address` a new margin. `mapped` is kept for a chunk that is
// new. The chunk may move. False when memory runs out.
bool open_intervals_set(struct open_intervals *open, uint64_t address, uint64_t mapped,
                        uint64_t bytes, struct margin margin);

// The chunks' numbers in order, for the caller to free. NULL when memory runs out.
uint64_t *open_intervals_in_order(const struct open_intervals *open);

void open_intervals_free(struct open_intervals *open);
