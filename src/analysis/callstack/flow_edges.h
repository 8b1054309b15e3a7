// The fastest way through a trace of ranges without clocks or registers. What the engine has found
// out about two ranges in a row is kept as an *edge*, so that a step reads one cache line. Edges
// are found by the PCs of the events alone, so the processor can look for several at once.
#pragma once

#include "analysis/callstack/stacks.h"

enum edge_kind {
    EDGE_STRAIGHT = 0,
    EDGE_BRANCH = 1, // taken, within the frame
    // These are transfers: see edge_walk_transfer.
    EDGE_CALL,
    EDGE_RETURN,
    EDGE_JUMP,
};

struct flow_edge {
    struct flow_node *from;
    const struct instruction_range *source; // the event's
    uint32_t extent;                        // see extent_of
    uint16_t count;
    uint8_t kind;
    struct flow_node *first, *last;
    struct flow_range *range;
    void *tag;              // for the view; at first that of the range
    struct flow_edge *next; // in the same slot
};

// A zeroed table is empty.
struct flow_edges {
    struct flow_edge **slots;
    uint64_t mask; // one less than their number
    size_t count;
    struct arena storage;
};

void flow_edges_free(struct flow_edges *edges);

// Follows the ranges of one hart. The hart lags behind until edge_walk_settle.
struct edge_walk {
    struct stacks *stacks;
    const struct flow_edges *edges;
    uint64_t head; // that the events must have
    uint64_t pc;   // of the latest
    struct flow_node *node;
    const struct flow_edge *latest; // or NULL
    uint64_t unpaid;                // instructions that the hart has not been charged
};

// The slow halves of the calls below.
const struct flow_edges *flow_edges_for(struct stacks *stacks, const struct event *event);
struct flow_edge *flow_edge_search(struct stacks *stacks, struct flow_node *from,
                                   const struct event *event, uint64_t hash);
bool stacks_follow_edge(struct stacks *stacks, const struct flow_edge *edge);

// Its kind, flags and hart.
static inline uint64_t event_head(const struct event *event)
{
    _Static_assert(offsetof(struct event, hart) + sizeof event->hart == sizeof(uint64_t), "");
    uint64_t head;
    memcpy(&head, event, sizeof head);
    return head;
}

// A range event's `first` and `count` as one number.
static inline uint32_t extent_of(const struct event *event)
{
    return event->opcode;
}

// False if this event and its like have to go another way.
static inline bool edge_walk_begin(struct edge_walk *walk, struct stacks *stacks,
                                   const struct event *event)
{
    const struct hart *hart = stacks->hart;
    *walk = (struct edge_walk){stacks, flow_edges_for(stacks, event), event_head(event),
                               .node = hart->node};
    if (hart->range && hart->range->last == hart->node)
        walk->pc = hart->range->first->pc;
    return walk->edges != NULL;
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

// The edge that leads to the next event. NULL ends the walk.
static inline struct flow_edge *edge_walk_find(struct edge_walk *walk, const struct event *event)
{
    if (event_head(event) != walk->head)
        return NULL;
    uint64_t hash = (walk->pc * 0x2545f491 + event->pc * 0x4f1bbcdd) >> 20;
    walk->pc = event->pc;
    struct flow_edge *edge = walk->edges->slots[hash & walk->edges->mask];
    return __builtin_expect(edge && edge_fits(edge, walk->node, event), true)
               ? edge
               : flow_edge_search(walk->stacks, walk->node, event, hash);
}

static inline void edge_walk_pay(struct edge_walk *walk)
{
    struct hart *hart = walk->stacks->hart;
    hart->node = walk->node;
    hart->instructions += walk->unpaid;
    hart->spent.instructions += walk->unpaid;
    walk->unpaid = 0;
}

// Makes the call, return or jump of an edge, and tells the listener. If that is refused, the event
// must be fed.
static inline bool edge_walk_transfer(struct edge_walk *walk, const struct flow_edge *edge)
{
    edge_walk_pay(walk);
    return stacks_follow_edge(walk->stacks, edge);
}

// Runs the range that the edge leads to.
static inline void edge_walk_take(struct edge_walk *walk, const struct flow_edge *edge)
{
    walk->node = edge->last;
    walk->latest = edge;
    walk->unpaid += edge->count;
}

// Brings the hart up to date. The walk may go on.
static inline void edge_walk_settle(struct edge_walk *walk)
{
    edge_walk_pay(walk);
    if (!walk->latest)
        return;
    walk->stacks->hart->range = walk->latest->range;
    walk->stacks->hart->latest = (struct cost){walk->latest->count};
}
