// Moves a replayed machine: by steps, and to breakpoints and watchpoints.
#pragma once

#include "analysis/replay/machine.h"

// A breakpoint or watchpoint.
struct stop_point {
    unsigned kinds;       // 1 << ENTRY_STEP, or that of loads, of stores or of both
    uint64_t first, last; // addresses
};

struct resume_request {
    bool is_backward;
    bool is_single_step;
    bool is_alone; // what other harts do stops nothing
    uint32_t hart; // that steps, or is alone
    const struct stop_point *points;
    size_t point_count;
};

struct stop_reason {
    uint32_t hart;
    bool is_at_limit;               // there is no more history in this direction
    const struct stop_point *watch; // or NULL
    uint64_t address;               // that it saw accessed
};

// Like these processors, it stops at a watchpoint just short of the access, from either side.
struct stop_reason machine_resume(struct machine *machine, const struct resume_request *request);

// The hart's next instruction, or its last if it has no more.
struct journal_entry machine_next_step(struct machine *machine, uint32_t hart);

// How many instructions the hart has run.
uint64_t machine_steps_taken(struct machine *machine, uint32_t hart);
