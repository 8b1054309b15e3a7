// The units that a run can be measured in. `content` below is a profile's `content`.
#pragma once

#include "analysis/profile/profile.h"

enum metric {
    METRIC_INSTRUCTIONS, // or samples
    METRIC_CYCLES,
    METRIC_TIME,
    METRIC_CALLS,
    METRIC_COUNT,
    METRIC_DEFAULT = METRIC_COUNT, // whichever suits the trace and the view
};

static const char *const metric_names[] = {"instructions", "cycles", "time", "calls", NULL};

static inline bool metric_is_known(enum metric unit, unsigned content)
{
    static const unsigned sources[] = {CONTENT_INSTRUCTIONS | CONTENT_SAMPLES, CONTENT_CYCLES,
                                       CONTENT_TIME, CONTENT_INSTRUCTIONS | CONTENT_CALLS};
    return (content & sources[unit]) && !(unit == METRIC_CALLS && (content & CONTENT_LACKS_CALLS));
}

static inline const char *metric_name(enum metric unit, unsigned content)
{
    return unit == METRIC_INSTRUCTIONS && (content & CONTENT_SAMPLES) ? "samples"
                                                                      : metric_names[unit];
}

static inline uint64_t metric_figure(enum metric unit, struct cost cost, uint64_t calls)
{
    return (uint64_t[]){cost.instructions, cost.cycles, cost.time, calls}[unit];
}

// Turns METRIC_DEFAULT into the first unit that is known, and refuses one that is not.
static inline bool metric_choose(enum metric *unit, unsigned content, struct error *error)
{
    if (*unit != METRIC_DEFAULT)
        return metric_is_known(*unit, content) ||
               error_set(error, "the trace records no %s; choose another --unit",
                         metric_name(*unit, 0));
    *unit = METRIC_INSTRUCTIONS;
    while (*unit < METRIC_CALLS && !metric_is_known(*unit, content))
        ++*unit;
    return true;
}
