// A survey keeps the values that all signals had at the start of a run, to propose some of them.
#pragma once

#include "formats/waves/wire.h"

enum {
    SURVEY_MAX_WIRES = 200000,
    SURVEY_MAX_CHANGES = 1 << 20, // and moments
    HISTORY_WORDS = 2,            // enough for the PCs of four channels, or of two wide ones
};

struct wave_past {
    size_t moment; // counts the time stamps, from 0
    struct wave_word words[HISTORY_WORDS];
};

// In order of time. Before the first, the value is unknown.
struct wave_history {
    ARRAY(struct wave_past) changes;
};

// A zeroed one is off.
struct wave_survey {
    bool is_on;
    bool failed; // for lack of memory
    size_t moments, changes;
};

static inline bool wave_survey_is_over(const struct wave_survey *survey)
{
    return survey->failed || survey->moments >= SURVEY_MAX_CHANGES ||
           survey->changes >= SURVEY_MAX_CHANGES;
}

// Ends a moment, in which these wires have got their `next` values.
void wave_survey_note(struct wave_survey *survey, struct wave_wire *const *changed, size_t count);

// It may be NULL.
void wave_history_free(struct wave_history *history);
