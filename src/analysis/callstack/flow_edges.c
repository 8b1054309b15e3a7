#include "analysis/callstack/frames.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    FIRST_SLOTS = 2048,
    MOST_SLOTS = 1 << 20,
    SLOTS_PER_EDGE = 4, // at least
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

static bool grow(struct flow_edges *edges)
{
    // An edge is quickly learned again, so a full table makes way for an empty one.
    if (edges->mask + 1 == MOST_SLOTS)
        flow_edges_free(edges);
    size_t old_count = edges->slots ? edges->mask + 1 : 0;
    size_t count = old_count ? 2 * old_count : FIRST_SLOTS;
    struct flow_edge **slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < old_count; i++) {
        for (struct flow_edge *edge = edges->slots[i], *next; edge; edge = next) {
            next = edge->next;
            put_first(&slots[edge->hash & (count - 1)], edge);
        }
    }
    free(edges->slots);
    edges->slots = slots;
    edges->mask = count - 1;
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
    return edges->count * SLOTS_PER_EDGE < edges->mask || grow(edges) ? edges : NULL;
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

// The part of plain_transfers.c's conditions that depends on the two nodes alone.
static enum edge_kind kind_of_transfer(const struct flow_node *from, const struct flow_node *to)
{
    const struct instruction *transfer = &from->instruction;
    if (to->is_vector || from->switches_tasks || from->is_delay_slot)
        return EDGE_OTHER;
    if (transfer->kind == INSTRUCTION_RETURN)
        return to->site->is_entry ? EDGE_OTHER : EDGE_RETURN;
    if (transfer->kind == INSTRUCTION_JUMP)
        return from->function->is_stub && to->function != from->function && to->site->is_entry &&
                       to->function->kind != FUNCTION_OUTSIDE && !to->function->is_setjmp
                   ? EDGE_STUB
                   : EDGE_OTHER;
    bool is_call = transfer->kind == INSTRUCTION_CALL && is_plain_call(from, to);
    return is_call && to->callee->kind != FUNCTION_OUTSIDE ? EDGE_CALL : EDGE_OTHER;
}

// False if the rules have yet to see the two in a row, or must see them each time.
static bool classify(const struct stacks *stacks, struct flow_edge *edge)
{
    const struct flow_node *from = edge->from, *to = edge->range->first;
    const struct instruction *transfer = &from->instruction;
    edge->kind = to == from->straight ? EDGE_STRAIGHT : EDGE_BRANCH;
    if (to == from->straight || to == from->branch)
        return true;
    if (!to->has_run || to->is_watched || to->pc == node_end(from))
        return false;
    if (is_to_be_linked(stacks, from, to))
        return !transfer->is_direct && to->is_jump_target && !to->is_vector &&
               !from->switches_tasks && !from->ends_task_switch;
    edge->kind = kind_of_transfer(from, to);
    bool is_transfer = transfer->kind == INSTRUCTION_JUMP || transfer->kind == INSTRUCTION_RETURN ||
                       (transfer->kind == INSTRUCTION_CALL && to->callee);
    return is_transfer && (!transfer->is_direct || transfer->target == to->pc);
}

static void describe_call(struct call_edge *call)
{
    const struct flow_node *from = call->edge.from, *to = call->edge.range->first;
    call->callee = call->edge.kind == EDGE_STUB ? to->function : to->callee;
    call->site = from->site;
    call->return_address = node_end(from);
    call->is_of_stub = call->callee->is_stub;
    call->may_name_task = to->site->is_entry && !from->instruction.is_direct;
}

// Without memory for an edge, the step just goes the slower way.
static struct flow_edge *learn(struct stacks *stacks, struct flow_node *from,
                               const struct event *event, uint32_t hash)
{
    struct flow_edges *edges = &stacks->internal->edges;
    struct flow_range *range = stacks_known_range(stacks, event);
    if (!range)
        return NULL;
    struct flow_edge model = {.from = from,
                              .source = event->range,
                              .extent = extent_of(event),
                              .hash = hash,
                              .range = range,
                              .last = range->last,
                              .home = range->first->function};
    if (!classify(stacks, &model))
        return NULL;
    bool opens_frame = model.kind == EDGE_CALL || model.kind == EDGE_STUB;
    size_t size = opens_frame ? sizeof(struct call_edge) : sizeof model;
    // Whole cache lines.
    struct flow_edge *edge = arena_allocate(&edges->storage, roundup(size, sizeof model));
    if (!edge)
        return NULL;
    *edge = model;
    if (opens_frame)
        describe_call((struct call_edge *)edge);
    edges->count++;
    return edge;
}

struct flow_edge *flow_edge_search(struct stacks *stacks, struct flow_node *from,
                                   const struct event *event, uint32_t hash)
{
    const struct flow_edges *edges = &stacks->internal->edges;
    struct flow_edge **slot = &edges->slots[hash & edges->mask], **link = slot, *edge;
    while ((edge = *link) && !edge_fits(edge, from, event))
        link = &edge->next;
    if (edge)
        *link = edge->next;
    if (edge || (edge = learn(stacks, from, event, hash)))
        put_first(slot, edge);
    return edge;
}
