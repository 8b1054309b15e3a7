// Which task and stack each hart was in, and when, in bounded memory.
//
// Each hart has a track: the list of moments at which its stack changed. They are exact until there
// are too many. Then the step, 2^step_bits units of the clock, doubles as often as it must, and
// only the stack that was running at each multiple of the step is kept.
#pragma once

#include "analysis/profile/profile.h"

enum {
    TIMELINE_CHANGES = 8192,         // the limit for all tracks together
    TIMELINE_CHANGES_PER_TRACK = 64, // each track raises that limit by this
    TIMELINE_MAX_TRACKS = 1024,      // further harts are left out
    TIMELINE_MAX_GAPS = 1024,        // and so are further gaps
};

struct timeline_change {
    uint64_t at; // a multiple of the step
    // While the run is read. NULL: nothing runs, or it is outside the region.
    struct path_node *node;
    uint32_t task;  // an index into `task_names`; 0 without a node
    uint32_t stack; // afterwards: the number of the same in `stacks`, from 1; or 0
};

struct timeline_stack {
    uint32_t caller; // a stack's number, or 0
    const struct function *function;
    uint32_t task;   // that it belongs to, or that it interrupted
    bool is_handler; // of a trap, and the outermost frame
};

struct timeline_track {
    uint32_t hart;
    ARRAY(struct timeline_change) changes; // the last has no node
    uint64_t task_key;                     // of the task that ran last, and its index
    uint32_t task;
    uint64_t now, spent; // the hart's clock and its cost, at its latest event
};

// A zeroed timeline is empty.
struct timeline {
    // CONTENT_CYCLES, CONTENT_TIME or CONTENT_INSTRUCTIONS. 0 counts entries and exits.
    unsigned clock;
    unsigned step_bits;
    struct hart_table tracks; // see timeline_track
    bool lacks_harts;
    ARRAY(uint64_t) gaps; // when data was lost, on any hart
    ARRAY(struct timeline_stack) stacks;
    ARRAY(const char *) task_names; // they live as long as the profile's code
    // How many instructions the harts ran before any switched tasks; all, if none did.
    uint64_t before_first_switch;

    bool has_switched;
    size_t change_count;
    struct map task_numbers; // plus one, by key
};

// Tracks are in the order in which their harts appeared.
static inline struct timeline_track *timeline_track(const struct timeline *timeline, size_t index)
{
    return timeline->tracks.items[index].state;
}

// Of all harts so far, also outside the region.
uint64_t timeline_count_instructions(const struct stacks *stacks);

// Fills the timeline while a profile with paths is recorded.
struct profile_watcher timeline_watcher(struct timeline *timeline);

void timeline_free(struct timeline *timeline);
