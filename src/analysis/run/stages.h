// The stages of a run that come after its images: program order, the region and the stack engine.
#pragma once

#include "analysis/run/follow.h"
#include "trace/program_order.h"

// Zeroed but for the first three members. stages_free must follow.
struct stages {
    struct run *run;
    const struct view *view;
    const struct stack_view *stack_view;
    struct program_order *order; // NULL if the events keep the trace's order
    struct follower follower;
    bool has_ranges;
};

// Adds the stage of program order, if the trace needs it.
bool stages_keep_order(struct stages *stages, enum program_order_clocks clocks,
                       struct error *error);

// What the stages and their views would like to see: enum content.
unsigned stages_needs(const struct stages *stages);

// Before the first batch, with what the batches will hold.
void stages_start(struct stages *stages, unsigned needs);

// Takes a batch up to the view's `consume`. It sets `is_last` once the region is over.
bool stages_take(struct stages *stages, struct batch *batch, struct error *error);

void stages_free(struct stages *stages);
