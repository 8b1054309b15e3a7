// The profile of one trace file, with its provenance. Views of a single trace use it as it is;
// analysis/merge/merge.h reads each trace of a sum in the same way.
#pragma once

#include "analysis/profile/profile.h"

struct profile_options {
    struct trace_options trace; // its program, if any, is forked for each trace and stays unchanged
    const struct run_options *run;
    struct profile_detail detail;
    unsigned serves;                       // enum content: a file that has none of this is refused
    const struct profile_watcher *watcher; // or NULL; only for a single trace
};

struct profile_outcome {
    bool found_nothing; // the region was empty
    // The trace has a fault, which `damage` describes. The profile holds what came before it.
    bool is_damaged;
    struct error damage;
};

// A profile for views: in canonical order, and with the builds of its images. It must be freed
// before the options' program. Takes over the input, as trace_open does.
struct profile *profile_of_trace(struct input *input, const struct profile_options *options,
                                 struct profile_outcome *outcome, struct error *error);

// The same for a profile that is only added to a sum, which needs neither the order nor the builds.
struct profile *profile_of_trace_for_sum(struct input *input, const struct profile_options *options,
                                         struct profile_outcome *outcome, struct error *error);
