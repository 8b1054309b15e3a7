#include "analysis/callstack/engine.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    FIRST_SLOTS = 2048,
    MOST_SLOTS = 1 << 17,
    SLOTS_PER_EDGE = 2, // at least
    GROWTH = 4,
};

void flow_edges_free(struct flow_edges *edges)
{
    free(edges->slots);
    arena_free(&edges->storage);
    *edges = (struct flow_edges){0};
}

static void put_first(struct flow_edge **slot, struct flow_edge *edge)
{
    edge->next = *slot;
    *slot = edge;
}

// An edge is quickly learned again, so a full table makes way for an empty one.
static bool start_table(struct flow_edges *edges, size_t slot_count)
{
    struct flow_edge **slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    flow_edges_free(edges);
    *edges = (struct flow_edges){slots, slot_count - 1};
    return true;
}

const struct flow_edges *flow_edges_for(struct stacks *stacks, const struct event *event)
{
    const struct hart *hart = stacks->hart;
    if (event->kind != EVENT_RANGE || !hart_is_ready_for(hart, event) ||
        (event->flags & (HAS_CYCLE | HAS_TIME)) || stacks->is_outside || hart->sp ||
        hart_shows_sp_late(hart) || stacks->internal->gate.mark)
        return NULL;
    struct flow_edges *edges = &stacks->internal->edges;
    if (edges->slots && edges->count * SLOTS_PER_EDGE <= edges->mask)
        return edges;
    size_t slot_count = edges->slots ? MIN(GROWTH * (edges->mask + 1), MOST_SLOTS) : FIRST_SLOTS;
    return start_table(edges, slot_count) ? edges : NULL;
}

// A jump that the rules link once they have seen it. A node has only one such link, but a jump
// through a table has many edges.
static bool is_to_be_linked(const struct stacks *stacks, const struct flow_node *from,
                            const struct flow_node *to)
{
    if (from->instruction.kind != INSTRUCTION_JUMP || from->is_delay_slot ||
        to->function != from->function)
        return false;
    return from->instruction.is_direct || (node_is_named(to) && !to->site->is_entry &&
                                           !isa_info(stacks->code->isa)->any_jump_may_return);
}

// False if the rules have yet to see the two in a row, or must see them each time.
static bool classify(const struct stacks *stacks, struct flow_edge *edge)
{
    const struct flow_node *from = edge->from, *to = edge->first;
    const struct instruction *transfer = &from->instruction;
    edge->kind = to == from->straight ? EDGE_STRAIGHT : EDGE_BRANCH;
    if (to == from->straight || to == from->branch)
        return true;
    if (!to->has_run || to->is_watched || to->pc == node_end(from))
        return false;
    if (is_to_be_linked(stacks, from, to))
        return !transfer->is_direct && to->is_jump_target && !to->is_vector &&
               !from->switches_tasks && !from->ends_task_switch;
    edge->kind = transfer->kind == INSTRUCTION_CALL     ? EDGE_CALL
                 : transfer->kind == INSTRUCTION_RETURN ? EDGE_RETURN
                                                        : EDGE_JUMP;
    return (edge->kind != EDGE_JUMP || transfer->kind == INSTRUCTION_JUMP) &&
           (!transfer->is_direct || transfer->target == to->pc);
}

// Without memory for an edge, the step just goes the slower way.
static struct flow_edge *learn(struct stacks *stacks, struct flow_node *from,
                               const struct event *event)
{
    struct flow_edges *edges = &stacks->internal->edges;
    struct flow_range *range = stacks_known_range(stacks, event);
    if (!range)
        return NULL;
    struct flow_edge model = {
        from,        event->range, extent_of(event), event->count, .first = range->first,
        range->last, range,        range->tag};
    struct flow_edge *edge =
        classify(stacks, &model) ? arena_allocate(&edges->storage, sizeof *edge) : NULL;
    if (!edge)
        return NULL;
    *edge = model;
    edges->count++;
    return edge;
}

struct flow_edge *flow_edge_search(struct stacks *stacks, struct flow_node *from,
                                   const struct event *event, uint64_t hash)
{
    const struct flow_edges *edges = &stacks->internal->edges;
    struct flow_edge **slot = &edges->slots[hash & edges->mask], **link = slot, *edge;
    while ((edge = *link) && !edge_fits(edge, from, event))
        link = &edge->next;
    if (edge)
        *link = edge->next;
    if (edge || (edge = learn(stacks, from, event)))
        put_first(slot, edge);
    return edge;
}
