// A profile's stacks as they are shown: a tree of functions. Stubs count in their callers, and the
// calls that one frame makes to one function are merged, whatever their sites.
#pragma once

#include "analysis/profile/rows.h"

struct flame_node {
    const char *name;
    uint32_t row;                    // in the index; NO_ROW for "(pruned)"
    const struct function *function; // NULL if it was only ever inlined here, or is "(pruned)"
    size_t parent;                   // an index into the nodes, unless `depth` is 0
    size_t depth;
    uint64_t calls; // real calls only; inlined ones cannot be counted
    struct cost self, total;
};

// A zeroed flame is empty. Names are the index's, and live as long.
struct flame {
    // Each is followed by its callees, in order of name. Paths with neither cost nor call are left
    // out.
    ARRAY(struct flame_node) nodes;
};

// The index has one grouping: GROUP_BY_FUNCTION, or GROUP_BY_INLINED to show inlined functions, for
// which the profile must have PATHS_OF_ADDRESSES. The error is the index's.
bool flame_build(struct flame *flame, struct row_index *index);
void flame_free(struct flame *flame);
