// What the analyses of memory have in common.
#pragma once

#include "formats/event.h"

struct memory_range {
    uint64_t first, last;
};

// A load or store whose address the trace tells.
static inline bool is_located_access(const struct event *event)
{
    return (event->kind == EVENT_LOAD || event->kind == EVENT_STORE) &&
           (event->flags & HAS_ADDRESS);
}
