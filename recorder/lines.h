// Turns what the hooks store into the log's lines:
// "+ DEPTH 0xFUNCTION 0xSITE THREAD NANOSECONDS", and " STACK" on a coroutine's stack.
#pragma once

#include "clock.h"

#include <stddef.h>

enum {
    LINE_ROOM = 128 // more than the longest line, with what is copied beyond its end
};

// With a `function` of 0 it is no call: the thread goes on on the stack whose number is `site`.
struct hook_call {
    uint64_t function, site;
    uint64_t stamp; // twice the ticks, plus 1 for an exit
};

// What a thread's next line depends on.
struct thread_history {
    uint32_t id, stack;
    int64_t depth;
    uint64_t latest_time;
    struct moment moment; // before its next call, or not much after
};

// The lines of calls that were made between the history's moment and `now`, timed from `origin`.
// It needs LINE_ROOM for each, and returns their end. For one thread of a process at a time.
char *tracegloss_put_lines(char *out, const struct hook_call *calls, size_t count,
                           struct thread_history *history, struct moment now, uint64_t origin);
