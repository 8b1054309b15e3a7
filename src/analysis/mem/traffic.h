// The loads and stores of a run by variable and field, and how deep its stacks grew.
#pragma once

#include "analysis/mem/stack_peak.h"
#include "analysis/mem/variables.h"
#include "analysis/run/run.h"

struct run_traffic {
    struct variables variables; // by address
    struct stack_peaks peaks;   // empty unless asked for; their functions are the run's
};

// An access counts once for each variable or field that it touches. run_traffic_free must follow,
// even on failure.
bool run_traffic_measure(struct run_traffic *result, struct run *run, bool wants_peaks,
                         struct error *error);
void run_traffic_free(struct run_traffic *result);
