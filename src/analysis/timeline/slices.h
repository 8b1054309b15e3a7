// Calls as slices of time, on one track for each task.
//
// A track's slices nest, and their edges come in order of time. A slice is given out only when it
// or one inside it has ended and proved long enough, so nothing is held but the stacks. Slices are
// cut at the borders of the region.
#pragma once

#include "analysis/profile/metric.h"
#include "analysis/run/run.h"

struct slice_edge {
    const struct function *function; // of the slice that begins; NULL if the innermost ends
    uint64_t time;
    uint64_t track; // from 1, in order of their first edges
    uint32_t hart, task;
};

struct slices_options {
    enum metric unit;      // by default cycles, else time, else instructions or logged events
    uint64_t depth;        // how many levels are wanted; 0 for all
    uint64_t min_duration; // in the unit
    bool (*receive)(void *context, const struct slice_edge *edge, struct error *error);
    void *context;
};

bool slices_read(struct run *run, const struct slices_options *options, struct error *error);
