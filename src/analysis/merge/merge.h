// The profile of any number of traces and parts, which are read in parallel.
//
// The result, and what is said about it, depends neither on the order of the files nor on the
// number of threads. A file that cannot be read to its end is left out. Files that cannot be added
// up are an error, for nothing tells which of them were meant.
#pragma once

#include "analysis/merge/merge_input.h"

struct merge_options {
    const char *const *paths;
    size_t count;         // at least 1
    struct input *opened; // optional, and taken over: the only file, if it is open already
    struct profile_options
        each;    // its `jobs` are the most for one trace; its progress is that of all
    size_t jobs; // in all
    struct program *blank_program; // has no images; it serves where the terms have no program
    struct warner failures;        // hears why each file was left out
};

struct merge_outcome {
    size_t left_out;
    bool found_nothing; // every region was empty
};

// Finished, and with a provenance. It must be freed before the programs.
struct profile *merge_files(const struct merge_options *options, struct merge_outcome *outcome,
                            struct error *error);
