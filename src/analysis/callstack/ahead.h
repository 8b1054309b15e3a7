// Looking ahead: what the instructions after a step say about it. No stack is changed.
//
// The engine sees only what stacks_sight_needed has asked for, and of that STACKS_LOOK_AHEAD
// instructions at most. So no answer depends on where batches end.
#pragma once

#include "analysis/callstack/engine.h"

enum {
    WALK_MAX_CALLS = 256
};

enum move {
    MOVE_PLAIN,
    MOVE_CALL,
    MOVE_RETURN,       // from a call that the walk has seen
    MOVE_OUTER_RETURN, // from a frame that was open when the walk began
    MOVE_TRAP_RETURN,  // likewise
    MOVE_LOST,         // any other transfer: a longjmp, a switch of task, an inferred trap
    MOVE_FAULT,        // the walk is over
    MOVE_END,          // likewise: an interrupt, a gap, or the end of what can be seen
};

// A walk over the steps of the current hart, from the one that is being fed.
struct ahead_walk {
    struct flow_node *from, *to; // of the latest move
    uint64_t distance;           // instructions of all harts before `to`
    size_t depth;                // calls that the walk has seen and that are still open

    struct stacks *stacks;
    struct flow_step step; // the one that `to` begins
    struct event rest;     // of a range, after that step
    const struct event *next, *end;
    uint64_t return_addresses[WALK_MAX_CALLS]; // 0 where unknown
    const struct flow_node *first;
    bool has_left_by_pointer; // the first function has ended in an indirect tail call
};

// False if nothing can be seen.
bool ahead_start(struct ahead_walk *walk, struct stacks *stacks);
enum move ahead_next(struct ahead_walk *walk);

// Walks up to a move that is none of the first three.
enum move ahead_out(struct ahead_walk *walk);

// The value that the trace shows for a register before `to`, which is being fed; or NULL.
const struct event *ahead_register(const struct stacks *stacks, const struct flow_node *to,
                                   uint32_t id);

enum arrival {
    ARRIVAL_UNKNOWN,
    ARRIVAL_CALL,      // the function returns as a callee or tail callee of `from` would
    ARRIVAL_TRAP,      // it is a handler, and `from` has yet to take effect
    ARRIVAL_COROUTINE, // the jump at `from` switches between stacks
};

// What it was that led from an indirect transfer to the function that is being entered.
enum arrival ahead_judge_arrival(struct stacks *stacks, const struct suspend_point *from);

// True if the function that is being entered ends as a handler, and the task goes on from there.
bool ahead_resumes_at(struct stacks *stacks, const struct suspend_point *suspended);

// True if the next few instructions end in a fault.
bool ahead_faults(struct stacks *stacks);

// The same judgement as ahead_judge_arrival, where `from` is known to switch tasks: the entry is
// that of a new coroutine, unless a signal has come between.
enum arrival ahead_judge_switch(struct stacks *stacks, const struct suspend_point *from,
                                const struct flow_node *to);

// Whether this is the code that a signal's handler returns to, and that calls `sigreturn`.
bool is_signal_trampoline(const struct stacks *stacks, const struct flow_node *to);
