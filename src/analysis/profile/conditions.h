// Instructions that do nothing unless a condition holds: those of a Thumb IT block, and most of
// A32. Their PC is in the trace either way, so only some traces tell whether they took effect.
#pragma once

#include "analysis/profile/profile.h"

// While a run is recorded: the site's condition has failed. False when memory runs out.
bool conditions_note_failure(struct profile *profile, const struct site *site);

// Once the table of addresses is filled: completes that of conditions, or empties it if the trace
// does not mark every failure. False when memory runs out.
bool conditions_finish(struct profile *profile, const struct trace_facts *facts);

struct site_effect {
    uint64_t count; // how often it is known to have taken effect
    bool is_untold; // it may have done so more often
};

// One for each of the sums, for the caller to free. NULL when memory runs out.
struct site_effect *conditions_find_effects(const struct profile *profile, const site_sums *sums);
