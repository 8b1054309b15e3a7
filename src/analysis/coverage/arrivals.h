// How often a function arrived at a line whose statement the compiler has put in several places.
//
// Those places add up only if no path passes two of them. So the function's code that ran is
// followed from its entry, and only the places that a path meets first are counted. An indirect
// jump ends a path, which can only make the count too low.
#pragma once

#include "analysis/profile/profile.h"

// An address at which the line table begins a statement.
struct statement {
    const struct function *holder;
    size_t line; // any number that tells lines apart
    uint64_t pc, count;
    // GCC marks exactly where a statement begins, by a row without instructions. Other rows may be
    // pieces of one statement, so they end a path but do not count.
    bool is_mark;
    size_t tag; // for the caller
};

struct arrivals {
    ARRAY(struct statement) statements; // that ran, in any order
    void *context;
    // Called for each line that a function has marks of at several addresses, with one of them.
    bool (*receive)(void *context, const struct statement *mark, uint64_t count);
};

// Sorts the statements. False when memory runs out, or if `receive` fails.
bool arrivals_count(struct arrivals *arrivals, const struct code *code, const site_sums *sites);
