// Sums any number of traces and profile files, which are read in parallel.
//
// The result and the warnings depend neither on the order in which the files are named nor on the
// number of threads. A file that cannot be read to its end is left out. Files that cannot be added
// up, such as those of two builds, are an error, since nothing tells which of them were meant.
#pragma once

#include "analysis/merge/merge_input.h"

struct merge_options {
    const char *const *paths;
    size_t count;                  // at least 1
    struct input *opened;          // optional, and taken over: the only file, if it is open already
    struct profile_options each;   // its `jobs` limit one trace; its progress covers all files
    size_t jobs;                   // threads in all
    struct program *blank_program; // has no images; used if `each` has no program
    struct warner failures;        // hears why each file was left out
};

struct merge_outcome {
    size_t left_out;
    bool found_nothing; // every region was empty
};

// The result is canonical. It must be freed before the options' programs.
struct profile *merge_files(const struct merge_options *options, struct merge_outcome *outcome,
                            struct error *error);
