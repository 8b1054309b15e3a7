// Moves a replayed machine: by steps, and to breakpoints and watchpoints.
#pragma once

#include "analysis/replay/machine.h"

// A breakpoint or watchpoint.
struct stop_point {
    unsigned kinds;       // bits: 1 << ENTRY_STEP, 1 << ENTRY_LOAD, 1 << ENTRY_STORE
    uint64_t first, last; // addresses
};

struct resume_request {
    bool is_backward;
    bool is_single_step;
    bool is_alone; // other harts hit no breakpoints or watchpoints
    uint32_t hart; // the one that steps, or runs alone
    const struct stop_point *points;
    size_t point_count;
};

struct stop_reason {
    uint32_t hart;
    bool is_at_limit;               // there is no more history in this direction
    const struct stop_point *watch; // or NULL
    uint64_t address;               // of the access that hit `watch`
};

// Runs until a point is hit, the step is done or the history ends. As on the real processors, a
// watchpoint stops it before the access is made; going backward, before the access is undone.
struct stop_reason machine_resume(struct machine *machine, const struct resume_request *request);

// The hart's next instruction, or its last if it has no more.
uint64_t machine_next_position(struct machine *machine, uint32_t hart);
struct journal_entry machine_next_step(struct machine *machine, uint32_t hart);

// How many instructions the hart has run.
uint64_t machine_steps_taken(struct machine *machine, uint32_t hart);
