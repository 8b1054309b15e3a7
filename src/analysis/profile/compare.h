// Two profiles side by side: what got slower or faster, and whether that is too much.
//
// They may be of different builds, made in different folders. So rows are matched by name, and by
// no more of their file's path than it takes to tell namesakes apart.
#pragma once

#include "analysis/profile/metric.h"
#include "analysis/profile/ranking.h"

enum {
    OLD,
    NEW,
    SIDES
};

enum {
    ONE_PERCENT = 1000000 // thresholds are integers, so that a growth of exactly 0.1% is exact
};

#define NO_THRESHOLD UINT64_MAX

struct profile_delta {
    const char *name, *path;  // as on the new side, if it ran there; the path may be NULL
    uint32_t line, last_line; // by line: `number` and `last` of moved_lines.h
    struct {
        bool ran;
        uint64_t self, total, calls;
    } sides[SIDES];
    bool lacks_calls, lacks_total; // one side has none
    bool is_over_threshold;
    bool is_overlooked; // it grew by more than the threshold, but too little for the whole run
};

struct profile_comparison {
    enum ranking_key by;
    enum metric unit;
    unsigned content;   // as in a profile: what both sides have
    uint64_t threshold; // or NO_THRESHOLD

    // First those over the threshold, then by how much `self` has changed.
    ARRAY(struct profile_delta) rows;
    uint64_t whole[SIDES];
    bool is_whole_over_threshold;
    size_t rows_over_threshold;
    struct error shortfall; // why the new run seems cut short; its message is empty if it does not
    struct arena names;     // of lines
};

struct ranked_run {
    struct profile *profile;
    struct ranking ranking;
};

// `comparison` comes zeroed except for `by`, `unit` and `threshold`; METRIC_DEFAULT becomes the
// best unit that both sides have. The runs must be ranked with `joins_copies`, and the rows borrow
// their names. profile_comparison_free must follow, even on failure.
bool profiles_compare(struct profile_comparison *comparison, const struct ranked_run runs[SIDES],
                      struct error *error);
void profile_comparison_free(struct profile_comparison *comparison);

static inline bool profile_comparison_is_over_threshold(const struct profile_comparison *comparison)
{
    return comparison->is_whole_over_threshold || comparison->rows_over_threshold > 0;
}

// A run that has died early is cheaper than any, so it must not pass.
static inline bool profile_comparison_fails(const struct profile_comparison *comparison)
{
    return profile_comparison_is_over_threshold(comparison) ||
           (comparison->threshold != NO_THRESHOLD && *comparison->shortfall.message);
}

// Tells whether the new run got as far as the old one. Only memory can fail.
bool profiles_find_shortfall(const struct profile *old, const struct profile *new,
                             struct error *shortfall, struct error *error);

static inline uint64_t distance_between(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}
