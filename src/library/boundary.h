// What crosses between the public library's caller and the rest: sized structs, errors, warnings.
#pragma once

#include "base/arena.h"
#include "program/program.h"
#include "tracegloss.h"

#include <stdatomic.h>

// Fills `ours` from the caller's options, which begin with their size, or are NULL. Fails if they
// set a field that this version does not have.
bool boundary_take_options(void *ours, size_t our_size, const void *theirs, struct error *error);

bool boundary_check_flags(uint64_t flags, uint64_t known, struct error *error);

// Fills the caller's struct, which may be of an earlier or a later version.
static inline void boundary_give(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
    if (their_size < our_size) {
        memcpy(theirs, ours, their_size);
        return;
    }
    memcpy(theirs, ours, our_size);
    if (their_size > our_size)
        memset((char *)theirs + our_size, 0, their_size - our_size);
}

// `theirs` may be NULL.
void boundary_give_error(struct tracegloss_error *theirs, const struct error *ours);

struct listener {
    tracegloss_warn_function *warn; // may be NULL
    void *context;
};

// Passes on warnings, but no notes. It borrows the listener.
struct warner boundary_warner(struct listener *listener);

struct tracegloss_program {
    struct program *program;
    struct listener listener;
    struct arena strings;      // copies of what `program` borrows
    atomic_bool has_had_trace; // once set, the images must not change: other threads may read them
};
