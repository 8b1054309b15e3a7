// One file of a sum, a trace or a profile file, read into a saved profile.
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
    bool found_nothing; // a trace's region, or a profile file, was empty

    struct program *program; // `saved` borrows from these two
    struct code *code;
};

// Takes over the input, as trace_open does. `given` lists the images of the options' program, and a
// profile file must have those and require no others. Unless the result is MERGE_INPUT_WHOLE, the
// error says why.
enum merge_input_state merge_input_read(struct merge_input *addend, struct input *input,
                                        const struct profile_options *options,
                                        const struct provenance *given, struct error *error);
void merge_input_free(struct merge_input *addend);

// What the files of a sum must agree in.
enum merge_aspect {
    ASPECT_CONTENTS, // as in "instructions of the build with build id 8f1c"
    ASPECT_REGION,
    ASPECT_COUNT
};

// Only files with equal descriptions add up; an empty one matches any. With `has_program` the build
// is left out, since merge_input_read has checked it.
void merge_input_describe(const struct merge_input *addend, enum merge_aspect aspect,
                          bool has_program, struct buffer *buffer);
