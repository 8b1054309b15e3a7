// For the commands that show the profile of one trace, or of a sum of traces and pprof files.
#pragma once

#include "analysis/merge/merge.h"
#include "cli/command.h"

// What --max-paths was set to.
extern uint64_t given_max_paths;

// The options of a command that TAKES_MANY: which files make the profile, and how large it may be.
#define PROFILE_OPTIONS                                                                            \
    {"files-from", 0, "FILE", "read the files that FILE lists, one on each line",                  \
     .list = &given_file_lists},                                                                   \
    {                                                                                              \
        "max-paths", 0, "N", "keep at most N call paths (100000; 0 is all)",                       \
            .number = &given_max_paths                                                             \
    }

// The canonical profile of the files. `program` may be NULL. It is not changed, so views must use
// the profile's own, whose images are placed. Prints the warnings, and why any file was left out.
// With a `detail` of NULL it has the tables of functions and calls alone.
struct profile *invocation_profile(struct invocation *call, const struct strings *files,
                                   struct program *program, const struct profile_detail *detail,
                                   struct error *error);

// invocation_profile in two steps, for a command that changes the options in between.
struct merge_options invocation_merge_options(const struct invocation *call,
                                              const struct strings *files, struct program *program,
                                              const struct profile_detail *detail);
struct profile *invocation_read_profile(struct invocation *call,
                                        const struct merge_options *options, struct error *error);

// Once the result has been shown: fails if the only file was damaged, so that no output file is
// kept, and sets the exit status if some of several were left out.
bool invocation_finish(struct invocation *call, struct error *error);

// Refuses anything but a single trace, for a view in order of time such as "a timeline". The
// message suggests `alternative`, which takes sums.
bool invocation_require_one_trace(const struct invocation *call, const char *view,
                                  const char *alternative, struct error *error);

// Whether all are regular files that hold pprof profiles, and so need no ELF file.
bool files_are_profiles(const struct strings *files);
