// What one file, a trace or a part, contributes to a sum of runs.
#pragma once

#include "analysis/merge/saved_profile.h"

// How every file of a sum is read.
struct terms {
    struct trace_options trace; // its program, if any, is forked for each trace
    const struct region_options *region;
    const struct stacks_options *stacks;
    unsigned needs;  // as for profile_record
    unsigned serves; // enum content: a file must have some of this
};

enum contribution_state {
    CONTRIBUTION_NONE,
    CONTRIBUTION_REFUSED, // the command line is at fault, and not the file
    CONTRIBUTION_DAMAGED, // the ledger has what came before the fault
    CONTRIBUTION_WHOLE,
};

// Zeroed at first.
struct contribution {
    struct ledger ledger;
    bool found_nothing; // its region was empty, or it is an empty part

    struct program *program; // these two hold what the ledger borrows
    struct code *code;
};

// Takes over the input, as trace_open does. `given` has the images of the terms' program, and a
// part must have the same. Unless the result is whole, the error says why.
enum contribution_state contribution_read(struct contribution *contribution, struct input *input,
                                          const struct terms *terms, const struct provenance *given,
                                          struct error *error);
void contribution_free(struct contribution *contribution);

// "instructions of the build with build id 8f1c": only those with the same words add up. Builds are
// left out if they have been held against a program.
void contribution_describe(const struct contribution *contribution, bool has_program,
                           struct buffer *buffer);
