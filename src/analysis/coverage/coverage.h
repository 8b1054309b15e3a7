// Which lines, functions and branches of a program ran, and which never did.
//
// The line tables say which code exists, and a profile says how often it ran. So what is listed
// depends only on the program, and the results of several runs can be merged.
#pragma once

#include "analysis/profile/profile.h"

// In each inlined or cloned copy, a line has run as often as its busiest instruction. One
// whose condition failed, or may have, does not count.
struct coverage_line {
    uint32_t file, number;
    uint64_t hits;  // summed over the copies
    bool is_untold; // it has no hits, but a conditional instruction that may have taken effect
};

// A function of the source, with all its copies.
struct coverage_function {
    uint32_t file, line, last_line;
    const char *symbol; // not demangled
    uint64_t calls;     // an inlined copy is called when its first statement runs
};

// A conditional instruction that may jump. If it never ran, both counts are 0.
struct coverage_branch {
    uint32_t file, line;
    uint64_t pc;
    uint64_t taken, not_taken;
};

// One source file's slices of the coverage's lists, each in order of line.
struct coverage_file {
    const char *path; // as the debug info has it
    const struct coverage_line *lines;
    const struct coverage_function *functions;
    const struct coverage_branch *branches;
    size_t line_count, function_count, branch_count;
};

// A zeroed coverage is empty. A call log shows only each function's first line, and only
// instructions show branches.
struct coverage {
    ARRAY(struct coverage_file) files; // in order of path; `file` above is not an index into this

    ARRAY(struct coverage_line) lines;
    ARRAY(struct coverage_function) functions;
    ARRAY(struct coverage_branch) branches;
    struct names paths;
};

// Empty without a program or without line tables. Functions that never ran are added to the
// profile's code.
bool coverage_build(struct coverage *coverage, const struct profile *profile, struct error *error);
void coverage_free(struct coverage *coverage);

// Why the profile cannot show that code did not run; NULL if it can.
const char *coverage_obstacle(const struct profile *profile);
