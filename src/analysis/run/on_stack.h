// Whether functions are on the call stack, for the regions that depend on it.
#pragma once

#include "analysis/callstack/stacks.h"
#include "analysis/run/place.h"

enum {
    ON_STACK_MAX_PLACES = 3
};

struct on_stack;

// Each place names a function, or is NULL. They are borrowed. `options` may be NULL.
struct on_stack *on_stack_create(struct place *const places[ON_STACK_MAX_PLACES],
                                 struct program *program, enum isa isa,
                                 const struct stacks_options *options, struct error *error);
void on_stack_free(struct on_stack *watcher);

// Of one task, with bit n for place n.
struct on_stack_bits {
    unsigned on_stack;
    unsigned returned; // its outermost call has ended since the task was last sighted
};

// Takes every event, in order. An instruction, entry or exit gives a sighting of its task.
bool on_stack_feed(struct on_stack *watcher, const struct event *event, struct on_stack_bits *bits,
                   struct error *error);
