// The stage that gives a batch's events to the stack engine, and to the view that follows it.
#pragma once

#include "analysis/run/held.h"
#include "analysis/run/run.h"

// Zeroed but for the first four members. held_events_free must follow.
struct follower {
    struct run *run;
    const struct stack_view *view;
    struct held_events held;
    bool gives_back; // the batch's events are wanted afterwards

    // Of the batch at hand.
    struct event *first, *end;
    const struct event *far_limit; // steps before it can see STACKS_LOOK_AHEAD; NULL until needed
    bool is_last;
    enum sight lacking; // why the engine has stopped short of `end`
};

// Leaves in the batch the events that the engine has taken; the others come with a later batch. If
// the region has a gate, this sets IS_OUTSIDE too.
bool follower_take(struct follower *follower, struct batch *batch, struct error *error);
