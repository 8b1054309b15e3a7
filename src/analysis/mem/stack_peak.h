// How deep the stack of each task and trap handler has grown. docs/memory.md has the rules.
//
// A stack is known by its addresses. An instruction that replaces the stack pointer, rather than
// stepping it, leaves it *loose*: it may be half set, or on its way to another task. It settles on
// a stack, old or new, when it is next used, by a push or a call.
#pragma once

#include "analysis/callstack/backtrace.h"
#include "analysis/mem/stack_bounds.h"
#include "analysis/run/run.h"

struct stack_peak {
    const char *name; // of the task or handler
    uint32_t hart;
    bool is_handler;
    bool is_borrowed; // a handler's, on the stack of what it interrupted

    // Each is counted from the end of the stack if its size is known, else from its first use.
    uint64_t bytes;
    uint64_t mark;     // down to the lowest store that has changed the stack's pattern
    uint64_t size;     // 0 where unknown
    uint64_t overflow; // bytes below the stack's start
    uint64_t lowest;   // the address that `bytes` reached

    const struct function *function;  // where that was; NULL if it was never used in the region
    ARRAY(struct bare_frame) deepest; // the call stack then, innermost first
    bool has_more_frames;
};

struct hart_peak {
    uint32_t hart;
    uint64_t frames;
    const struct stack_peak *deepest; // of its stacks, after stack_peaks_close; or NULL
};

// A zeroed one is empty.
struct stack_peaks {
    ARRAY(struct stack_peak *) all; // after stack_peaks_close: tasks, then handlers
    ARRAY(struct hart_peak *) harts;

    uint64_t gaps;
    uint64_t unseen_moves; // of the stack pointer, to where the trace never showed
    bool has_stores;

    struct stacks *stacks;
    struct fills fills;
    struct map handlers;      // their peaks, by function and hart
    struct map handler_areas; // by their top
    ARRAY(struct task_stacks *) tasks;
    bool has_dumps, failed;
    struct arena storage;
};

// Whether the trace tells the stack pointer, and the instructions that move it are known.
bool stack_peaks_are_possible(const struct run *run);

// Starts the run's stack engine, and fills in the view that is to follow it.
bool stack_peaks_start(struct stack_peaks *peaks, struct run *run, struct stack_view *view,
                       struct error *error);

// After the last event: leaves the stacks and harts that ran inside the region.
bool stack_peaks_close(struct stack_peaks *peaks, struct error *error);

// All of the above, for a view that wants nothing else. The names and functions are the run's.
bool stack_peaks_measure(struct stack_peaks *peaks, struct run *run, struct error *error);

void stack_peaks_free(struct stack_peaks *peaks);
