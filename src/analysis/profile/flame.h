// A profile's stacks as they are shown: a tree of names. Stubs count in their callers, and the
// calls that one frame makes to one name are merged, whatever their sites.
#pragma once

#include "analysis/profile/profile.h"

struct flame_node {
    const char *name;
    const struct function *function; // NULL if it was only ever inlined here
    size_t parent;                   // an index into the nodes, unless `depth` is 0
    size_t depth;
    uint64_t calls; // real calls only; inlined ones cannot be counted
    struct cost self, total;
};

// A zeroed flame is empty. Names are the profile's, and live as long.
struct flame {
    // Each is followed by its callees, in order of name. Paths with neither cost nor call are left
    // out.
    ARRAY(struct flame_node) nodes;
};

bool flame_build(struct flame *flame, const struct profile *profile, bool shows_inlined,
                 struct error *error);
void flame_free(struct flame *flame);
