// Counts the events of a run by kind, and finds the PCs, times and cycles that they span.
#pragma once

#include "analysis/run/run.h"

struct value_range {
    bool is_known;
    uint64_t first, last;
};

struct event_counts {
    uint64_t counts[EVENT_KIND_COUNT]; // by kind; a sample counts as often as it was taken
    uint64_t harts;
    struct value_range pc;          // of instructions, in the trace's order
    struct value_range time, cycle; // the least and the greatest
};

bool event_counts_take(struct run *run, struct event_counts *counts, struct error *error);
