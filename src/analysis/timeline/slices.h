// Calls as slices of time, on one track for each task. If there are several tasks, further tracks
// make up a schedule: a lane for each task and trap, with a slice for each time that it ran.
//
// A track's slices nest, and their edges come in order of time. A slice is given out only when it
// or one inside it has ended and proved long enough, so nothing is held but the stacks. Slices are
// cut at the borders of the region.
#pragma once

#include "analysis/profile/metric.h"
#include "analysis/run/run.h"

enum {
    SLICES_DEFAULT_DEPTH = 512 // Perfetto drops deeper slices, and ends their callers early
};

enum track_kind {
    TRACK_OF_CALLS,
    TRACK_OF_TASK,
    TRACK_OF_TRAP,
    TRACK_OF_GAPS,
};

// The strings live as long as the run.
struct slice_edge {
    const char *name; // of the slice
    bool begins;      // else it is the innermost, and ends
    uint64_t time;
    uint64_t track; // from 1, in order of their first edges
    enum track_kind kind;
    uint32_t hart;
    const char *track_name; // the task or trap; NULL for a hart's first task's calls, and for gaps
    bool names_track;       // with its first edge, and again if the task's name has changed
};

struct slices_options {
    enum metric unit;      // by default cycles, else time, else instructions or logged events
    uint64_t depth;        // how many levels are wanted; 0 for SLICES_DEFAULT_DEPTH
    uint64_t min_duration; // in the unit
    bool (*receive)(void *context, const struct slice_edge *edge, struct error *error);
    void *context;
};

bool slices_read(struct run *run, const struct slices_options *options, struct error *error);
