// How often each Python line ran in compiled code, over all traces.
#pragma once

#include "jit/log.h"

struct jit_runs {
    bool counted; // else unknown
    uint64_t count;
};

// For each of the log's `positions`, an upper bound for its line: the count of the line's busiest
// bytecode. The caller frees the array. NULL when memory runs out.
struct jit_runs *jit_count_line_runs(const struct jit_log *log);
