// Further analyses of a run that share one reading of its trace, as the report's times, stack peaks
// and faults share that of its profile.
//
// The reading and the images are the leader's. Each companion has its own run, with its own region,
// code and stack engine, and gets a copy of each batch. So it needs no knowledge of the others, and
// its result is that of the command that runs it alone.
#pragma once

#include "analysis/run/run.h"

struct companion {
    void *context;
    // Calls run_start_stacks and fills in the view, or else takes no part. It may set
    // `run->warner`.
    bool (*start)(void *context, struct run *run, struct stack_view *view, struct error *error);
    // After the last event. The run and its code end when this returns.
    bool (*finish)(void *context, struct run *run, struct error *error);
};

struct companions {
    const struct companion *items;
    size_t count;
    // Optional. Asked after each batch; once it says no, all are dropped without `finish`.
    bool (*are_wanted)(const struct stacks *leader);
};

// The companions of one reading, for stages.c. A zeroed one has none.
struct company {
    const struct run *leader;
    struct companion_run *runs;
    size_t count;
};

// company_free must follow, even on failure. Adds to `needs`, which are the leader's: enum content.
bool company_start(struct company *company, const struct run *leader, unsigned *needs,
                   struct error *error);
bool company_take(struct company *company, const struct batch *batch, struct error *error);
bool company_finish(struct company *company, struct error *error);
void company_free(struct company *company);
