// Who called whom.
#pragma once

#include "analysis/profile/profile.h"

// How often one function called another. Stubs are skipped, and a trap is an edge from the function
// that it interrupted.
struct edge {
    const struct function *caller, *callee;
    uint64_t calls;
    bool is_guessed; // a guess about the stack has touched both functions
};

typedef ARRAY(struct edge) edge_list;

// Fills an empty list, the most frequent edge first. The profile must be canonical.
bool edges_collect(edge_list *edges, const struct profile *profile, struct error *error);
