// Python lines in order of what they cost: by failing guards, or by calls and allocations.
#pragma once

#include "jit/advice.h"

// A guard with a bridge; or all the ops on one line that do the same thing.
struct jit_finding {
    const struct jit_position *position; // or NULL
    const struct jit_trace *trace;       // the bridge; or the first trace with such an op
    const struct jit_item *op;           // NULL for a guard that is not in the log
    // For a cost: the function that is called, if it has a name, or the descr of what is allocated.
    struct text subject;
    const struct jit_trace *callee; // for a call of compiled code, if known
    struct jit_advice advice;
    bool brings_advice; // it has some, and no finding before it on its line has the same

    size_t op_count;
    bool counted;         // else the two below are unknown
    uint64_t count;       // a guard's failures, or at most how often a cost ran
    uint64_t in_the_body; // the part of a cost's count that is in the steady state of loops
    uint64_t growing;     // orders what grows with the data, before all else; 0 for the rest
};

struct jit_ranked_line {
    struct jit_finding sum; // its counts are the line's; the rest is from the worst finding
    const struct jit_finding *findings;
    size_t finding_count;
};

// Lines and findings are sorted worst first. Findings without a position share a line per JIT
// driver.
struct jit_ranking {
    ARRAY(struct jit_ranked_line) lines;
    ARRAY(struct jit_finding) findings;
    uint64_t total;
    bool by_trace; // set it beforehand to keep the costs of different traces apart
};

// Each fills a zeroed ranking from the selected traces. jit_ranking_free must follow.
bool jit_rank_guards(struct jit_ranking *ranking, const struct jit_log *log, const bool *selected,
                     struct error *error);
// A loop's peeled first iteration is left out, unless a bridge jumps back to it.
bool jit_rank_costs(struct jit_ranking *ranking, const struct jit_log *log, const bool *selected,
                    struct error *error);

void jit_ranking_free(struct jit_ranking *ranking);
