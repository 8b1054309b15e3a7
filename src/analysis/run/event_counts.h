// How many events of each kind a run holds, and the span that they cover.
#pragma once

#include "analysis/run/run.h"

struct census_range {
    bool is_known;
    uint64_t first, last;
};

struct census {
    uint64_t counts[EVENT_SAMPLE + 1]; // by kind; a sample counts as often as it was taken
    uint64_t harts;
    struct census_range pc;          // of instructions, in the trace's order
    struct census_range time, cycle; // the least and the greatest
};

bool census_take(struct run *run, struct census *census, struct error *error);
