// Which stack each hart was in, and when, in bounded memory.
//
// A track is a list of changes. They are exact until there are too many. Then `step` doubles, as
// often as it must, and only the stack that was running at each multiple of it is kept.
#pragma once

#include "analysis/profile/profile.h"

enum {
    TIMELINE_CHANGES = 8192, // in all, and more for each track:
    TIMELINE_CHANGES_PER_TRACK = 64,
    TIMELINE_MAX_TRACKS = 1024, // further harts are left out
};

struct timeline_change {
    uint64_t at;                     // a multiple of the step
    const struct profile_node *node; // NULL: nothing runs, or it is outside the region
};

struct timeline_track {
    uint32_t hart;
    ARRAY(struct timeline_change) changes; // the last has no node
    uint64_t now, spent;                   // as of the latest look at the hart
};

// A zeroed timeline is empty.
struct timeline {
    // CONTENT_CYCLES, CONTENT_TIME or CONTENT_INSTRUCTIONS. 0 counts entries and exits.
    unsigned clock;
    unsigned step_bits;
    ARRAY(struct timeline_track) tracks; // in order of appearance
    bool lacks_harts;

    size_t change_count;
    struct map tracks_by_hart;
};

// These two are for a profile's watcher, and return false when memory runs out.
bool timeline_step(struct timeline *timeline, const struct stacks *stacks,
                   const struct event *event);
bool timeline_end(struct timeline *timeline, const struct stacks *stacks);

void timeline_free(struct timeline *timeline);
