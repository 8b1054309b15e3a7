// The report's Worst cases: what `times`, `mem --stacks` and `crash` say of a run. They are
// companions of the reading that makes its profile.
#pragma once

#include "analysis/run/companions.h"
#include "analysis/timeline/timeline.h"
#include "views/crash/crash.h"
#include "views/mem/mem.h"
#include "views/times.h"

enum worst_case_part {
    WORST_TIMES,
    WORST_STACKS,
    WORST_FAULTS,
    WORST_CASE_PARTS
};

// Set the first two, and zero the rest.
struct worst_cases {
    struct sources *sources; // for the faults to quote; may be NULL
    bool is_forced;          // in any run, and not only in one that looks like firmware

    struct worst_case {
        struct worst_cases *all;
        struct buffer output; // the command's: JSON for the times, else text
        struct buffer notes;  // its warnings, or why it has no output
    } parts[WORST_CASE_PARTS];
    bool have_ended;
    bool has_faults; // or resets
    bool nests_traps;

    struct companion companions[WORST_CASE_PARTS];
    struct companions list;
    struct timer *timer;
    struct stack_peaks peaks;
    struct crash_watcher *crash_watcher;
    struct crashes crashes;
};

// For the run's options. The worst cases must not move afterwards.
const struct companions *worst_cases_companions(struct worst_cases *worst);

// After the reading: whether they were measured, and the run is one whose page shows them.
bool worst_cases_are_shown(const struct worst_cases *worst, const struct profile *profile,
                           const struct timeline *timeline);

void worst_cases_free(struct worst_cases *worst);
