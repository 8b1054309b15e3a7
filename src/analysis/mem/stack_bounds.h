// Where a stack begins and ends: from the pattern that it was filled with, or from its variable.
#pragma once

#include "program/program.h"
#include "trace/event.h"

// The bytes from `start` up to `end`. Zeroed if unknown.
struct stack_bounds {
    uint64_t start, end;
    uint64_t pattern; // that they were filled with, repeated over 8 bytes; or 0
    uint64_t forged;  // the lowest store of the context that a kernel then put there, or 0
};

// Memory that one call has filled with one value other than 0, as kernels do with a new stack. A
// zeroed list is empty; `free(done.items)` releases it.
struct fills {
    ARRAY(struct stack_bounds) done; // the oldest first
    struct stack_bounds open;
    uint64_t pattern, stored_bytes; // of the open one
};

// Both return false when memory runs out.
bool fills_note_store(struct fills *fills, const struct event *store);
bool fills_end_call(struct fills *fills);

// Whether the store leaves the bytes looking as if they had never been used.
bool store_keeps_pattern(const struct event *store, struct stack_bounds bounds);

// The bounds of a stack whose first use is just below `top`. `program` may be NULL. False when
// memory runs out.
bool stack_bounds_find(const struct fills *fills, struct program *program, uint64_t top,
                       struct stack_bounds *bounds);

// Whether a variable holds the bytes just below one of two stack pointers, but not both.
bool stack_leaves_variable(struct program *program, uint64_t from, uint64_t to);
