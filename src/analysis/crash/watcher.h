// What the files of this folder share while a run is read.
#pragma once

#include "analysis/crash/trail.h"
#include "analysis/traps/trap_kinds.h"

enum {
    WATCHED_TRAPS = 4
};

// A fault whose handler is running, or a trap without a cause that may prove to be one.
struct watched_trap {
    const struct task *task; // NULL in a free slot
    size_t depth;            // with the handler's frame
    bool is_fault;           // then only `event.serial` is set
    struct crash_event event;
};

struct watched_hart {
    struct trail trail;
    const struct site *first_site;
    uint64_t last_heard; // among the steps of all harts that were fed
    bool is_unretired;   // its latest instruction

    // Of the traps that the trace has recorded since that instruction.
    bool has_fault;
    uint64_t fault_serial;
    const char *signal; // or NULL

    struct watched_trap traps[WATCHED_TRAPS];
    size_t evictions; // from `traps`, whose slots take turns

    // The engine has closed its frames during the event at hand, and this is how they were.
    bool has_broken;
    struct crash_event last_state;
    const struct watched_trap *last_suspect;
};

struct crash_watcher {
    struct run *run;
    struct stacks *stacks;
    struct crashes *crashes;
    size_t limit;
    uint64_t serial, heard;
    bool has_breaks;
    struct trap_kinds trap_kinds;
    struct blame blame;
    struct arena storage;
};

// Below, false means that memory ran out.

// events.c
bool crash_add_event(struct crash_watcher *watcher, const struct crash_event *event);
// NULL if it has been dropped.
struct crash_event *crash_find_event(const struct crash_watcher *watcher, uint64_t serial);
void crash_add_cause(struct crash_event *event, struct text words);
void crash_sort_events(struct crashes *crashes);

// faults.c
bool faults_take_trap(struct crash_watcher *watcher, struct hart *hart, const struct event *trap);
bool faults_open_frame(struct crash_watcher *watcher, struct task *task, struct stack_frame *frame);
void faults_close_frame(struct crash_watcher *watcher, const struct task *task, enum frame_end end);
// The innermost trap of the running task that is still open, if it has no cause; or NULL.
const struct watched_trap *faults_find_suspect(const struct hart *hart);
