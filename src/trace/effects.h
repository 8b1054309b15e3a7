// Helpers for the effects of instructions: register values, loads and stores.
#pragma once

#include "trace/event.h"

enum {
    SMALLEST_DUMP = 15 // for `habits.smallest_dump`: Arm's r0 to r14
};

struct memory_range {
    uint64_t first, last;
};

// A load or store whose address the trace tells.
static inline bool is_located_access(const struct event *event)
{
    return (event->kind == EVENT_LOAD || event->kind == EVENT_STORE) &&
           (event->flags & HAS_ADDRESS);
}
