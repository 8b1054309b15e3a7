// The part of a run that --from, --to, --inside, --task, --hart and --section select.
#pragma once

#include "analysis/callstack/stacks.h"
#include "trace/trace.h"

// As the user wrote them; NULL or false where not given.
struct region_options {
    const char *from, *to;
    const char *inside;
    const char *hart;
    const char *task;
    const char *section, *marker;
    bool repeat;
};

struct region;

bool region_is_wanted(const struct region_options *options);

struct region *region_create(const struct region_options *options, const struct trace *trace,
                             struct program *program, struct error *error);
void region_free(struct region *region);

// What the region must see of the trace: enum content.
unsigned region_needs(const struct region *region);

// For a region that depends on the call stacks, as `--inside` and "return:" do; else NULL. Steps
// that may change a stack go through the gate, in place of region_mark.
const struct stack_gate *region_gate(const struct region *region);

// False if it must see single instructions.
bool region_takes_ranges(const struct region *region);

// Splits each of the batch's ranges at the region's borders, so that a range is then inside or
// outside as a whole. Batches come in order, before they are marked.
bool region_split_ranges(struct region *region, struct batch *batch, struct error *error);

// Sets IS_OUTSIDE on those of the events that are left out. Events come in order. Once no later
// event can be inside, it stops and lowers `count` to what it has marked.
bool region_mark(struct region *region, struct event *events, size_t *count, struct error *error);

// True once no later event can be inside.
bool region_is_over(const struct region *region);

// Warns of a place that was never reached. False if nothing at all was inside.
bool region_finish(const struct region *region, const struct warner *warner);
