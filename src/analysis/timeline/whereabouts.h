// The function, source line and task of each hart, at the trace's own times.
//
// Harts may be logged in turns, each with its own clock, and a task's name is final only when it
// ends. So the changes are kept in a temporary file, and merged after the run has been read.
#pragma once

#include "analysis/profile/metric.h"
#include "analysis/run/run.h"

enum {
    WHEREABOUTS_MAX_HARTS = 4096
};

enum whereabout {
    WHERE_FUNCTION,
    WHERE_LINE,
    WHERE_TASK,
    WHERE_COUNT,
};

struct whereabouts;

// Reads the run. By default the unit is time, else cycles, else the number of the step. NULL on
// failure.
struct whereabouts *whereabouts_read(struct run *run, enum metric unit, bool shows_inlined,
                                     struct error *error);
void whereabouts_free(struct whereabouts *whereabouts);

enum metric whereabouts_unit(const struct whereabouts *whereabouts);

// Harts count in order of appearance.
size_t whereabouts_hart_count(const struct whereabouts *whereabouts);
uint32_t whereabouts_hart_id(const struct whereabouts *whereabouts, size_t hart);

// The texts that a change refers to by number. Number 0 is empty: not known, or not in the region.
const struct names *whereabouts_texts(const struct whereabouts *whereabouts);

struct whereabouts_change {
    uint64_t time;
    size_t hart;
    uint32_t texts[WHERE_COUNT];
};

// Gives the changes in order of time, and for each hart only the last of one time. A hart's last
// step is always among them.
bool whereabouts_each(struct whereabouts *whereabouts,
                      bool (*receive)(void *context, const struct whereabouts_change *change,
                                      struct error *error),
                      void *context, struct error *error);
