// A profile summed up by function, line or the like: the rows of `top`, and who called whom.
#pragma once

#include "analysis/profile.h"
#include "program/disassembly.h"

enum ranking_key {
    BY_FUNCTION,
    BY_LINE,
    BY_ADDRESS,
    BY_FILE,
    BY_MNEMONIC,
};

struct ranking_options {
    enum ranking_key by;
    bool splits_inlined;             // by function: inlined functions have rows of their own
    const char *within;              // by line: only this function's lines, with what they inline
    struct disassembly *disassembly; // by mnemonic, for sites without one; may be NULL
};

struct row {
    const char *name;
    // The total adds what was called from here, and counts recursion once.
    struct cost self, total;
    uint64_t calls;
    bool has_calls; // only a function that has frames can tell

    // One of the places that the row stands for. Each may be NULL.
    const struct function *function;
    const struct site *site;
    const struct frame *frame;
};

// A zeroed ranking is empty.
struct ranking {
    ARRAY(struct row) rows; // the costliest first
    struct names names;
};

bool ranking_build(struct ranking *ranking, const struct profile *profile,
                   const struct ranking_options *options, struct error *error);
void ranking_free(struct ranking *ranking);

// Stubs are passed over, and a trap is an edge from the function that it interrupted.
struct edge {
    const struct function *caller, *callee;
    uint64_t calls;
};

typedef ARRAY(struct edge) edge_list;

// Adds them to an empty list, the most frequent first.
bool edges_collect(edge_list *edges, const struct profile *profile, struct error *error);
