// Choosing among several frames, of one task or of several, in which a run may go on.
#pragma once

#include "analysis/callstack/engine.h"

enum {
    MAX_CANDIDATES = 64
};

struct candidate {
    struct task *task;
    size_t keep;             // its frames that stay open
    uint64_t sp;             // about where the stack pointer would be, or 0
    uint64_t pending_return; // where a call that it has not yet made will return, or 0
};

// The likeliest first.
struct candidates {
    size_t count;
    bool is_incomplete; // there were too many
    struct candidate items[MAX_CANDIDATES];
};

static inline void candidates_clear(struct candidates *candidates)
{
    candidates->count = 0;
    candidates->is_incomplete = false;
}

// Adds it, unless it is on another hart and nothing suggests that it moved. `sp` is where the stack
// pointer is, or 0. False if there is no more room.
bool candidates_add(const struct stacks *stacks, struct candidates *candidates,
                    struct candidate candidate, uint64_t sp);

// Decides by the stack pointer after `from`, then by the returns that follow, and else counts a
// guess. There must be a candidate.
struct candidate candidates_choose(struct stacks *stacks, struct candidates *candidates,
                                   const struct suspend_point *from);

// Records whether the instruction has led to another task, for the guesses to come.
void node_note_switch(struct flow_node *node, bool has_switched);

static inline uint64_t suspend_point_any_sp(const struct suspend_point *point)
{
    return point->sp ? point->sp : point->near_sp;
}
