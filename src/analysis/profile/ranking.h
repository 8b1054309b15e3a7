// A profile summed up by function, line or the like: the rows of `top`, and who called whom.
#pragma once

#include "analysis/profile/profile.h"
#include "program/disassembly.h"

enum ranking_key {
    BY_FUNCTION,
    BY_LINE,
    BY_ADDRESS,
    BY_FILE,
    BY_MNEMONIC,
};

extern const char *const ranking_key_names[]; // ending with NULL

struct ranking_options {
    enum ranking_key by;
    bool splits_inlined;             // by function: inlined functions have rows of their own
    bool joins_copies;               // f and f.constprop.0 of one file share a row
    const char *within;              // by line: only this function, and what it inlines
    struct disassembly *disassembly; // by mnemonic, for sites without one; may be NULL
};

struct row {
    const char *name;
    const char *path; // of a line or file, and with `joins_copies` of a function; may be NULL
    // The total adds what was called from here, and counts recursion once.
    struct cost self, total;
    uint64_t calls;
    bool has_calls; // false for samples, and for a function that was only inlined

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

// Where the source defines one of the profile's functions; empty if that is not known.
bool ranking_locate_function(const struct profile *profile, const struct function *function,
                             struct frame *place, struct error *error);

// How often one function called another. Stubs are skipped, and a trap is an edge from the function
// that it interrupted.
struct edge {
    const struct function *caller, *callee;
    uint64_t calls;
};

typedef ARRAY(struct edge) edge_list;

// Fills an empty list, the most frequent edge first. The profile must be canonical.
bool edges_collect(edge_list *edges, const struct profile *profile, struct error *error);
