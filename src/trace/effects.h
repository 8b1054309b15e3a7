// What the analyses of instructions' effects have in common.
#pragma once

#include "trace/event.h"

enum {
    SMALLEST_DUMP = 15 // so many registers at one instruction are not its operands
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
