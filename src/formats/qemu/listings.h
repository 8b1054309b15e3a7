// The blocks that `-d in_asm` has listed, and the look-up from a "Trace" line to its block.
#pragma once

#include "base/names.h"
#include "trace/format.h"
#include "trace/range.h"

// When the last instruction of a listing does not run.
enum ending {
    ENDING_USUAL,
    ENDING_FORBIDDEN_SLOT, // MIPS: if the compact branch before it is taken
    ENDING_LIKELY_SLOT,    // MIPS: if the "likely" branch before it is not
    // Xtensa: if it lacks a register window. It then runs again, from another block or from any.
    ENDING_WINDOW_OVERFLOW,
    ENDING_WINDOW_UNDERFLOW,
};

// Equal listings are stored once, so memory grows with the code that ran, however often QEMU
// translates it.
struct listing {
    uint64_t pc;
    // Decoded at the first entry, which tells Arm from Thumb. NULL if it has no instructions.
    const struct instruction_range *range;
    uint16_t count; // of the range
    char privilege;
    uint8_t ending;
    bool is_decoded;
    bool is_plain;      // it has a range, which begins at `pc`, and ENDING_USUAL
    uint32_t unclaimed; // how many of the times that it was listed no entry has followed

    struct text text;         // allocated; freed once it is decoded, unless there are `lines`
    const struct text *lines; // one for each instruction, which ends in its assembly; or NULL
    struct listing *origin;   // if this is a copy for another virtual address
    struct listing *rival;    // another listing of this address that was unclaimed at the time
};

// A zeroed struct has no blocks. Blocks stay valid until listings_free.
struct listings {
    bool is_open;
    struct buffer lines; // of the open listing
    uint64_t pc;
    bool has_pc;

    struct map by_text; // by its hash
    struct map by_pc, by_host, copies;
    struct map return_addresses; // of Xtensa's calls
    struct listing *latest;      // if no entry has come since
    bool is_shared; // several CPUs or processes translate, so `latest` may be another's
    struct arena storage;
    struct block *scratch;
};

// How an entry came by its listing.
enum claim {
    CLAIM_NONE,  // it was bound before
    CLAIM_FIRST, // it was listed for this entry, or is a new copy
    CLAIM_AGAIN, // it was listed once more, for the same place on the host
};

// These return false when memory runs out.
bool listings_open(struct listings *listings);
void listings_add_line(struct listings *listings, struct text line);
bool listings_close(struct listings *listings);

// The block of a RECORD_ENTRY, or NULL if it was never listed.
bool listings_find(struct listings *listings, const struct reader *reader,
                   const struct event *entry, const struct listing **found, enum claim *claim);

// The same for nearly all entries: NULL unless the block is bound, and nothing else is listed.
static inline const struct listing *listings_find_bound(const struct listings *listings,
                                                        const struct event *entry)
{
    const struct listing *bound = map_get_pointer(&listings->by_host, entry->address);
    return bound && bound->pc == entry->pc && !bound->unclaimed && bound->is_plain ? bound : NULL;
}

// Brings the blocks of these records into the cache, if there are so many that they will not be.
void listings_prefetch(const struct listings *listings, struct events records);

// Forgets where blocks lie on the host, which means nothing to the next run of QEMU.
void listings_unbind(struct listings *listings);

void listings_free(struct listings *listings);

// In disassembly.c: fills in `range` and what follows from it. False when memory runs out.
bool listing_decode(struct listing *listing, struct listings *listings, const struct reader *reader,
                    bool is_thumb);

// "0x00001000:"
bool listing_take_address(struct text *line, uint64_t *address);
