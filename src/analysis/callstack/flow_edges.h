// What the engine has found out about two ranges in a row is kept as an *edge*, so that a step need
// not read their nodes, sites and functions, which in a large program are not in the cache. Edges
// are found by the PCs of the events alone, so they can be fetched ahead. edge_walk.h follows them.
#pragma once

#include "analysis/callstack/stacks.h"

enum edge_kind {
    EDGE_STRAIGHT = 0,
    EDGE_BRANCH = 1, // taken, within the frame
    // These are transfers.
    EDGE_CALL, // the edge is part of a `struct call_edge`
    EDGE_STUB, // likewise: the jump from a stub to the function that takes over its frame
    EDGE_RETURN,
    EDGE_OTHER, // a jump, or a call or return of an unusual kind
};

enum {
    EDGE_HASH_BITS = 24,
    CALL_EDGE_NOTES = 8,
};

// It fills one cache line.
struct flow_edge {
    struct flow_node *from;
    const struct instruction_range *source; // the event's
    uint32_t extent;                        // see extent_of
    uint8_t kind;
    uint32_t hash : EDGE_HASH_BITS;
    struct flow_range *range;
    struct flow_node *last;      // the range's
    const struct function *home; // of its sites
    uint32_t notes[2];           // for the view; at first 0
    struct flow_edge *next;      // in the same slot
};

// With what the frame is to hold.
struct call_edge {
    struct flow_edge edge;
    const struct function *callee;
    const struct site *site;
    uint64_t return_address;
    bool is_of_stub;
    bool may_name_task;              // it goes to an entry through a pointer
    uint32_t notes[CALL_EDGE_NOTES]; // likewise for the view
};

// A zeroed table is empty.
struct flow_edges {
    struct flow_edge **slots;
    uint64_t mask; // one less than their number
    size_t count;
    struct arena storage;
};

void flow_edges_free(struct flow_edges *edges);

// The table, with room for more. NULL if this event and its like have to go another way.
const struct flow_edges *flow_edges_for(struct stacks *stacks, const struct event *event);

// Finds or learns the edge, and puts it first in its slot. NULL if the two cannot have one yet.
struct flow_edge *flow_edge_search(struct stacks *stacks, struct flow_node *from,
                                   const struct event *event, uint32_t hash);

static inline uint32_t edge_hash(uint64_t from_pc, uint64_t to_pc)
{
    return (uint32_t)((from_pc * 0x2545f491 + to_pc) * 0x4f1bbcdd >> 32);
}

// A range event's `first` and `count` as one number.
static inline uint32_t extent_of(const struct event *event)
{
    return event->opcode;
}

static inline bool edge_fits(const struct flow_edge *edge, const struct flow_node *from,
                             const struct event *event)
{
    return edge->from == from && edge->source == event->range && edge->extent == extent_of(event);
}

static inline bool edge_is_transfer(const struct flow_edge *edge)
{
    return edge->kind >= EDGE_CALL;
}
