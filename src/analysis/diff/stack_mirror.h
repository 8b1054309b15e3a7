// A hart's call stack as it was at the instruction that is being compared.
//
// The run's stack engine is further on, at the newest instruction that was read. What it does to
// the running task is therefore logged, and replayed here as the comparison gets there.
#pragma once

#include "analysis/callstack/stacks.h"

enum landmark {
    LANDMARK_NONE,
    LANDMARK_MAIN_ENTERED,
    LANDMARK_MAIN_RETURNED,
    LANDMARK_MAIN_LEFT, // by longjmp, or at a restart
    LANDMARK_EXIT_CALLED,
};

struct stack_change {
    uint64_t index; // of the hart's first instruction after the change
    uint32_t hart;
    uint32_t depth; // of the running task afterwards
    uint8_t landmark;
    bool has_frame; // the innermost frame is new
    struct stack_frame frame;
};

// A zeroed mirror has no frames.
struct stack_mirror {
    ARRAY(struct stack_change) changes; // those before `head` have been replayed
    size_t head;
    uint64_t quiet_until; // no change is due before the instruction with this index
    bool is_dropped;      // the hart is not compared any more

    struct task task; // only its `frames`
    size_t main_depth;
    bool has_entered_main;
    bool has_finished;       // main has returned, or exit was called
    uint64_t landmark_index; // of the instruction at which the latest landmark was passed
};

// These two return false when memory runs out.
bool stack_mirror_log(struct stack_mirror *mirror, const struct stack_change *change);
bool stack_mirror_replay(struct stack_mirror *mirror, uint64_t index);

void stack_mirror_free(struct stack_mirror *mirror);
