// Loops and function entries, each with its tree of bridges, the hottest first.
#pragma once

#include "jit/log.h"

struct jit_node {
    const struct jit_trace *trace;
    uint64_t runs; // its iterations if it loops; else how often it was entered
    size_t depth;  // 0 for a root, which a bridge is if its guard is not in the log
    bool selected; // else it is listed only as the ancestor of a selected trace
};

// Each node is followed by its descendants. A zeroed forest is empty; free `items`.
struct jit_forest {
    struct jit_node *items;
    size_t count, capacity;
};

// Builds the forest of the compiled traces that are selected.
bool jit_forest_build(struct jit_forest *forest, const struct jit_log *log, const bool *selected,
                      struct error *error);
