// Fills in the instructions between the taken branches that perf has decoded from Intel PT or
// CoreSight: all from one line's target up to the next line's source ran in a straight line.
#pragma once

#include "formats/perf/regions.h"

struct perf_branches {
    struct perf_regions *regions;
    struct code_walker unmapped; // for code of the user's files that has no region
    struct walk_limit limit;
    size_t decoded;         // instructions in all walkers
    uint64_t instructions;  // that have run
    uint64_t runs, misfits; // straight runs, and those that the code cannot have made
    uint64_t first_misfit;
};

// perf_branches_free must follow either way.
bool perf_branches_open(struct perf_branches *branches, struct perf_regions *regions,
                        struct error *error);

bool perf_branches_take(struct perf_branches *branches, struct batch *batch,
                        const struct perf_record *branch, struct error *error);

// At the end of the trace. Fails if the branches are not those of the code.
bool perf_branches_finish(struct perf_branches *branches, struct batch *batch, struct error *error);

void perf_branches_free(struct perf_branches *branches);
