// The part of a run that --from, --to and their kin select.
#pragma once

#include "trace/trace.h"

struct stacks_options;

// As the user wrote them; NULL or false where not given.
struct region_options {
    const char *from, *to;
    const char *inside;
    const char *hart;
    bool repeat;
    const struct stacks_options *stacks; // for `inside` and "return:"
};

struct region;

bool region_is_wanted(const struct region_options *options);

struct region *region_create(const struct region_options *options, const struct trace *trace,
                             struct program *program, struct error *error);
void region_free(struct region *region);

// What the region must see of the trace: enum content.
unsigned region_needs(const struct region *region);

// Sets IS_OUTSIDE on the events that are left out. Batches come in order.
bool region_apply(struct region *region, struct batch *batch, struct error *error);

// Warns of a place that was never reached. False if nothing at all was inside.
bool region_finish(const struct region *region, const struct warner *warner);
