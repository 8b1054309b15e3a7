// A call stack at one moment, as it is shown: with names, source lines and inlined calls.
#pragma once

#include "analysis/callstack/stacks.h"

enum {
    BACKTRACE_MAX_FRAMES = 256 // of a deeper stack, the innermost
};

// A frame as the engine knows it.
struct bare_frame {
    const char *function; // or NULL
    uint64_t pc;
    bool has_pc;
};

// A stack that is not symbolized yet, and so is cheap to take. The innermost frame is first.
struct bare_stack {
    struct bare_frame items[BACKTRACE_MAX_FRAMES];
    size_t depth;
    bool has_more_frames;
};

// Without a task, the one frame is that of the PC.
void bare_stack_take(struct bare_stack *bare, const struct task *task, uint64_t pc, bool has_pc);

// A function that was running, inlined or not, and where it stood. Unknown parts are NULL or 0.
struct backtrace_frame {
    const char *function, *path;
    uint32_t line;
};

// A zeroed one is ready to be filled; `free(frames.items)` releases it.
struct backtrace {
    ARRAY(struct backtrace_frame) frames; // innermost first, and at least one
    struct bare_frame innermost;
    bool has_more_frames;
    bool shortens_names; // in text; see program/labels.h
};

// `program` may be NULL.
bool backtrace_fill(struct backtrace *backtrace, const struct bare_stack *bare,
                    struct program *program, struct error *error);
