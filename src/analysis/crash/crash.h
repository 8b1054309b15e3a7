// Each fault and reset of a run, and its end, with what led up to it.
#pragma once

#include "analysis/run/run.h"

enum {
    CRASH_MAX_FRAMES = 64, // of a deeper stack, the innermost
    CRASH_MAX_BRANCHES = 8,
    CRASH_WRITER_FRAMES = 4,
    CRASH_CAUSE_SIZE = 256,
};

enum crash_kind {
    CRASH_FAULT,
    CRASH_RESET,
    CRASH_END,
};

struct crash_frame {
    const struct site *site; // where it stood; NULL if that is not known
    const struct function *function;
    const char *trap; // the cause, if it is a handler
};

struct crash_stack {
    struct crash_frame frames[CRASH_MAX_FRAMES]; // innermost first
    size_t depth;
    bool has_more_frames;
};

struct crash_branch {
    const struct site *from, *to;
    uint64_t repeats; // in a row; at least 1
};

// The last store that the trace shows to a word of memory.
struct crash_writer {
    uint64_t instruction; // of its hart, from 1; 0 if there was none
    uint32_t hart;
    const char *task;
    const struct site *sites[CRASH_WRITER_FRAMES]; // the store and its callers; may end with NULL
};

enum bad_value_kind {
    BAD_NOTHING,
    BAD_RETURN_ADDRESS,
    BAD_JUMP_TARGET,
    BAD_POINTER,
};

// The value that a fault came from, and where it was loaded.
struct bad_value {
    enum bad_value_kind kind;
    bool has_value, was_loaded;
    uint64_t value, loaded_from;
    uint64_t expected; // the true return address, or 0
    struct crash_writer writer;
};

// What it points to lives as long as the run.
struct crash_event {
    enum crash_kind kind;
    uint64_t serial; // among all the run's events, from 0
    uint32_t hart;
    uint64_t instruction; // the hart's latest, from 1
    uint64_t pc, address;
    bool has_address;
    bool is_guessed;   // which instruction it was
    bool is_suspected; // a trap that never returned, and may have been an interrupt
    bool has_returned; // its handler has
    char cause[CRASH_CAUSE_SIZE];
    const char *meaning; // or NULL
    const char *task;
    struct crash_stack stack;
    struct crash_branch branches[CRASH_MAX_BRANCHES]; // oldest first
    size_t branch_count;
    struct bad_value bad;
};

// `free(crashes.events.items)` releases it.
struct crashes {
    ARRAY(struct crash_event) events; // in order
    uint64_t faults, resets;          // also those that were left out
    bool has_tasks;
};

// Starts the run's stack engine, and fills in the view that is to follow it. Of more than `limit`
// faults and resets, `crashes` keeps the first and the last ones. NULL on failure.
struct crash_watcher *crashes_start(struct run *run, size_t limit, struct crashes *crashes,
                                    struct stack_view *view, struct error *error);
// After the last event.
bool crashes_finish(struct crash_watcher *watcher, struct error *error);
// Takes NULL too, and does not touch the run.
void crashes_stop(struct crash_watcher *watcher);

// Those three around run_follow.
bool crashes_find(struct run *run, size_t limit, struct crashes *crashes, struct error *error);
