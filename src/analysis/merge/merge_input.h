// What one file, a trace or a part, contributes to a sum of runs.
#pragma once

#include "analysis/merge/saved_profile.h"
#include "analysis/profile/trace_profile.h"

enum merge_input_state {
    MERGE_INPUT_UNUSABLE, // missing, damaged, or of another build; a sum leaves it out
    MERGE_INPUT_REFUSED,  // the command line is at fault, and not the file
    MERGE_INPUT_WHOLE,
};

// Zeroed at first.
struct merge_input {
    struct saved_profile saved;
    bool found_nothing; // its region was empty, or it is an empty part

    struct program *program; // these two hold what the ledger borrows
    struct code *code;
};

// Takes over the input, as trace_open does. `given` has the images of the options' program, and a
// part must have the same. Unless the result is whole, the error says why.
enum merge_input_state merge_input_read(struct merge_input *addend, struct input *input,
                                        const struct profile_options *options,
                                        const struct provenance *given, struct error *error);
void merge_input_free(struct merge_input *addend);

// "instructions of the build with build id 8f1c": only those with the same words add up. Builds are
// left out if they have been held against a program.
void merge_input_describe(const struct merge_input *addend, bool has_program,
                          struct buffer *buffer);
