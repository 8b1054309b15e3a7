// Runs a stream of items through a row of stages, on several threads.
//
// A worker carries one item through every stage, so the item stays in that core's cache. Items pass
// a stage that is `in_order` one at a time, in the order in which they were produced. The result
// therefore does not depend on the number of workers.
#pragma once

#include "base/error.h"

#include <stddef.h>

enum {
    PIPELINE_MAX_STAGES = 8,
    PIPELINE_MAX_WORKERS = 64
};

enum pipeline_flow {
    FLOW_CONTINUE,
    FLOW_LAST,   // this item goes on to the end; later ones are dropped
    FLOW_FAILED, // earlier items go on to the end; this one and later ones are dropped
};

struct pipeline_stage {
    // `worker` counts from 0, and picks the storage that holds the item.
    enum pipeline_flow (*run)(void *context, size_t worker, struct error *error);
    bool in_order;
};

// The first stage produces the items. The caller is worker 0; no thread is started for a stream of
// one item. The error is that of the earliest item that failed.
bool pipeline_run(const struct pipeline_stage *stages, size_t stage_count, void *context,
                  size_t worker_count, struct error *error);
