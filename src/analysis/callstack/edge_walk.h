// The fastest way through a trace of ranges without clocks or registers: a view's hot loop follows
// the edges of flow_edges.h. Each transfer does just what plain_transfers.c would.
#pragma once

#include "analysis/callstack/frames.h"
#include "analysis/callstack/plain_walk.h"

// Follows the ranges of one hart. The hart lags behind until edge_walk_settle.
struct edge_walk {
    struct stacks *stacks;
    struct task *task;
    struct flow_edge *const *slots;
    size_t mask;
    uint64_t head; // that the events must have
    uint64_t pc;   // of the latest
    struct flow_node *node;
    const struct flow_edge *latest; // or NULL
    uint64_t unpaid;                // instructions that the hart has not been charged
};

// False if this event and its like have to go another way.
static inline bool edge_walk_begin(struct edge_walk *walk, struct stacks *stacks,
                                   const struct event *event)
{
    const struct hart *hart = stacks->hart;
    const struct flow_edges *edges = flow_edges_for(stacks, event);
    if (!edges)
        return false;
    *walk = (struct edge_walk){stacks,      hart->task,        edges->slots,
                               edges->mask, event_head(event), .node = hart->node};
    if (hart->range && hart->range->last == hart->node)
        walk->pc = hart->range->first->pc;
    return true;
}

// The edge that most likely leads from one event to the next, or NULL.
static inline struct flow_edge *edge_walk_guess(const struct edge_walk *walk, uint32_t hash)
{
    return walk->slots[hash & walk->mask];
}

// The edge that leads to the next event. NULL ends the walk.
static inline struct flow_edge *edge_walk_find(struct edge_walk *walk, const struct event *event)
{
    if (event_head(event) != walk->head)
        return NULL;
    uint32_t hash = edge_hash(walk->pc, event->pc);
    walk->pc = event->pc;
    struct flow_edge *edge = edge_walk_guess(walk, hash);
    return __builtin_expect(edge && edge_fits(edge, walk->node, event), true)
               ? edge
               : flow_edge_search(walk->stacks, walk->node, event, hash);
}

static inline void edge_walk_pay(struct edge_walk *walk)
{
    struct hart *hart = walk->task->hart;
    hart->node = walk->node;
    hart->instructions += walk->unpaid;
    hart->spent.instructions += walk->unpaid;
    walk->unpaid = 0;
}

// Makes the transfer of any edge, and tells the listener. If that is refused, the event must be
// fed.
static inline bool edge_walk_transfer(struct edge_walk *walk, const struct flow_edge *edge)
{
    edge_walk_pay(walk);
    return stacks_take_plain_transfer(walk->stacks, edge->from, edge->range->first);
}

// The next three are quicker, and tell the listener nothing: the view does its own accounts. What
// they refuse with NULL is for edge_walk_transfer.

static inline bool edge_names_task(const struct call_edge *call, const struct task *task)
{
    return call->may_name_task & (task->internal->naming == NAMING_AT_ENTRY);
}

// The frame that the call has opened.
static inline struct stack_frame *edge_walk_call(struct edge_walk *walk,
                                                 const struct call_edge *call)
{
    struct task *task = walk->task;
    if (!task_has_room(walk->stacks, task) || edge_names_task(call, task))
        return NULL;
    edge_walk_pay(walk);
    struct stack_frame *frame = frame_push_as(walk->stacks, task, FRAME_CALL, call->callee,
                                              call->edge.home, call->is_of_stub);
    frame->call_site = call->site;
    frame->return_address = call->return_address;
    frame->sp = 0;
    return frame;
}

// The frame that the return is about to close, with edge_walk_close.
static inline struct stack_frame *edge_walk_return(struct edge_walk *walk,
                                                   const struct flow_edge *edge)
{
    struct task *task = walk->task;
    struct stack_frame *frame = task_top(task);
    if (frame->kind != FRAME_CALL || frame == task->frames.items ||
        frame->return_address != (walk->pc & walk->stacks->address_mask) ||
        frame[-1].home != edge->home || !frame_is_ordinary(task, frame))
        return NULL;
    edge_walk_pay(walk);
    return frame;
}

static inline void edge_walk_close(struct edge_walk *walk)
{
    walk->task->frames.count--;
}

// The stub's frame, which the jump is about to hand over, with edge_walk_hand_over.
static inline struct stack_frame *edge_walk_stub(struct edge_walk *walk,
                                                 const struct call_edge *jump)
{
    struct task *task = walk->task;
    struct stack_frame *frame = task_top(task);
    if (!task_is_in_stub(task) || frame->kind != FRAME_CALL || frame == task->frames.items ||
        frame->home == jump->edge.home || !frame_is_ordinary(task, frame) ||
        edge_names_task(jump, task))
        return NULL;
    edge_walk_pay(walk);
    return frame;
}

// The call site and the return address stay in place.
static inline void edge_walk_hand_over(struct edge_walk *walk, const struct call_edge *jump)
{
    edge_walk_close(walk);
    frame_push_as(walk->stacks, walk->task, FRAME_CALL, jump->callee, jump->callee,
                  jump->is_of_stub);
}

// Runs the range that the edge leads to.
static inline void edge_walk_take(struct edge_walk *walk, const struct flow_edge *edge,
                                  const struct event *event)
{
    walk->node = edge->last;
    walk->latest = edge;
    walk->unpaid += event->count;
}

// Brings the hart up to date. The walk may go on.
static inline void edge_walk_settle(struct edge_walk *walk)
{
    edge_walk_pay(walk);
    if (!walk->latest)
        return;
    struct hart *hart = walk->task->hart;
    hart->range = walk->latest->range;
    hart->latest = (struct cost){hart->range->count};
}
