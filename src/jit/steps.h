// A stage as a sequence of bytecodes, each with the ops that it became.
#pragma once

#include "jit/log.h"

struct jit_step {
    const struct jit_position *position; // or NULL
    bool starts_line;                    // the step before it was on another line
    size_t first, end;                   // its ops, in the log's `items`; often none
    bool counted;
    uint64_t runs; // an upper bound on how often its first op ran
};

struct jit_steps {
    const struct jit_log *log;
    size_t next, end;
    uint64_t runs;
    bool started;
    struct jit_step step;
};

struct jit_steps jit_steps_of(const struct jit_log *log, const struct jit_trace *trace,
                              const struct jit_stage *stage);

// Valid until the next call. NULL after the last.
const struct jit_step *jit_steps_next(struct jit_steps *steps);
