// The blocks that `-d in_asm` has listed, and the look-up from a "Trace" line to its block.
#pragma once

#include "base/names.h"
#include "trace/format.h"

// Equal listings are stored once, so memory grows with the code that ran, however often QEMU
// translates it.
struct listing {
    struct text text;
    uint64_t pc;
    bool is_unclaimed; // no entry has been bound to it since it was last listed
    // Decoded at the first entry, which tells Arm from Thumb.
    struct event *instructions;
    size_t count;
};

// A zeroed struct has no blocks. Blocks stay valid until listings_free.
struct listings {
    bool is_open;
    struct buffer lines; // of the open listing
    uint64_t pc;
    bool has_pc;

    struct names texts;
    ARRAY(struct listing *) by_number;
    struct map by_pc, by_host;
    struct listing *latest; // if no entry has come since
    struct arena storage;
};

// These return false when memory runs out.
bool listings_open(struct listings *listings);
void listings_add_line(struct listings *listings, struct text line);
bool listings_close(struct listings *listings);

// The block of a RECORD_ENTRY, or NULL if it was never listed. Its `pc` differs from the entry's
// when the same page of code runs at another virtual address.
bool listings_find(struct listings *listings, const struct event *entry, enum isa isa,
                   const struct listing **found);

void listings_free(struct listings *listings);
