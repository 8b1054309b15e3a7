// The comparison of two runs with all their harts. It hands events to the harts' queues, and
// compares as far as both runs have been read. For one thread at a time.
#pragma once

#include "analysis/diff/pair.h"

struct comparison {
    struct diff *diff;
    struct side sides[2];
    struct hart_table pairs; // of struct pair
    bool has_one_hart;       // both formats have one hart in a file, so its number is ignored
    bool has_chosen_hart;
    uint64_t chosen_hart;
    struct stack_mirror no_stack; // of a queue that has had no event yet

    uint64_t waiting[2]; // instructions that have been taken and not compared, by side
    uint64_t fresh;      // instructions of both sides taken since comparison_advance
    // As comparison_advance left them.
    size_t backlog;   // events that wait, on both sides
    bool has_verdict; // every hart has concluded, and one differs
};

// How much a side may still take in this round of reading. It is spent when either is 0.
struct share {
    uint64_t events, instructions;
};

static inline bool share_is_spent(struct share share)
{
    return share.events == 0 || share.instructions == 0;
}

// Takes events off the front until there are no more, or the share is spent.
bool comparison_take(struct comparison *comparison, size_t side, struct events *events,
                     struct share *share, struct error *error);

bool comparison_advance(struct comparison *comparison, struct error *error);

// reading.c: reads both runs, until they end or every hart has its result.
bool comparison_read(struct comparison *comparison, struct error *error);
