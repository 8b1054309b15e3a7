// Finds the settings that fit a trace, by decoding some of it with each that may.
#pragma once

#include "formats/coresight/stream.h"

struct etm_trial {
    struct etm_unit unit;
    struct etm_counts counts;
};

struct etm_fit {
    struct etm_trial chosen; // the best of those that the user's settings allow
    struct etm_trial better; // with `has_better`: one that they rule out
    bool has_better;
};

struct etm_question {
    struct etm_code *code;
    const struct etm_settings *settings;
    const struct etm_unit *stated; // by a snapshot or an earlier choice, so no other is allowed
    struct text sample;            // of the stream
    bool is_v4;                    // what that looks like
    bool seeks_cure; // any settings are better that have no contradiction where `stated` has one
};

// False if most of the trace contradicts the code.
static inline bool etm_counts_hold(const struct etm_counts *counts)
{
    return counts->contradictions <= counts->confirmations;
}

// Here and below, the error's message does not name the trace.
bool etm_fit_find(const struct etm_question *question, struct etm_fit *fit, struct error *error);

// Adds the addresses at which the sample leaves the known code to `targets`, as its keys.
bool etm_fit_list_targets(const struct etm_question *question, struct map *targets,
                          struct error *error);
