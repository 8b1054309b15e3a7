// Which of several images at one address is there now: overlays, or two programs that were linked
// alike.
//
// No trace states that, so its instructions decide. When the run enters such an address, this stage
// looks ahead until only one image agrees with what ran, and inserts a mapping event if that is
// another than before. Code that is the same in several stays with the image that was last seen in
// the hart's address space, which follows satp, TTBR0 or CR3 where the trace shows them.
#pragma once

#include "trace/trace.h"

enum {
    RESIDENCY_LOOK_AHEAD = 4096 // events
};

struct residency;

// Whether any images of the program share an address for good.
bool residency_is_needed(const struct program *program);

// NULL when memory runs out.
struct residency *residency_create(const struct program *program);
void residency_free(struct residency *residency);

// The content (enum content) that it would like. It takes no ranges.
unsigned residency_needs(const struct residency *residency);

// Batches come in order. Events may be held back for the next. False when memory runs out.
bool residency_apply(struct residency *residency, struct batch *batch);

// How often the code could not tell the images apart, and nothing else did.
uint64_t residency_guesses(const struct residency *residency);
