// Whether functions are on the call stack, for the regions that depend on it.
#pragma once

#include "analysis/callstack/stacks.h"
#include "analysis/run/place.h"

enum {
    PRESENCE_MAX_PLACES = 3
};

struct presence;

// Each place names a function, or is NULL. They are borrowed. `options` may be NULL.
struct presence *presence_create(struct place *const places[PRESENCE_MAX_PLACES],
                                 struct program *program, enum isa isa,
                                 const struct stacks_options *options, struct error *error);
void presence_free(struct presence *presence);

// Of one task, with bit n for place n.
struct sighting {
    unsigned on_stack;
    unsigned returned; // its outermost call has ended since the task was last sighted
};

// Takes every event, in order. An instruction, entry or exit gives a sighting of its task.
bool presence_feed(struct presence *presence, const struct event *event, struct sighting *sighting,
                   struct error *error);
