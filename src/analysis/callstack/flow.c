// The engine's nodes, one for each instruction that it has met, and the ranges that it cuts.
#include "analysis/callstack/engine.h"

static struct flow_node *node_of(struct stacks *stacks, const struct site *site)
{
    struct stacks_internal *internal = stacks->internal;
    if (!site)
        return NULL;
    while (internal->nodes_by_site.count <= site->index) {
        if (!array_push(&internal->nodes_by_site, NULL))
            return NULL;
    }
    struct flow_node **node = &internal->nodes_by_site.items[site->index];
    if (*node)
        return *node;
    struct flow_node model = {
        .pc = site->pc,
        .site = site,
        .is_vector = map_get(&internal->given_vectors, site->pc),
        .function = site->function,
        .instruction = site->instruction,
    };
    return *node = arena_copy(&internal->nodes, &model, sizeof model);
}

struct flow_node *flow_node_executed(struct stacks *stacks, const struct event *event)
{
    struct flow_node *node = node_of(stacks, code_executed(stacks->code, event));
    if (node)
        node->opcode = event->opcode;
    return node;
}

struct flow_node *flow_node_at(struct stacks *stacks, uint64_t pc)
{
    return node_of(stacks, code_site(stacks->code, pc));
}

struct event flow_instruction_of(const struct event *range, size_t n)
{
    const struct range_instruction *instruction = event_range_instruction(range, n);
    struct event event = {.kind = EVENT_INSTRUCTION,
                          .flags = range->flags | instruction->flags,
                          .hart = range->hart,
                          .size = instruction->size,
                          .opcode = instruction->opcode,
                          .pc = instruction->pc,
                          .assembly = {0, (uint16_t)instruction->assembly.length},
                          .privilege = range->privilege};
    event_set_text(&event, instruction->assembly);
    if (n + 1 < range->count) {
        event.flags &= ~(HAS_TIME | HAS_CYCLE | IS_UNRETIRED);
    } else {
        event.time = range->time;
        event.cycle = range->cycle;
    }
    return event;
}

// True if nothing happens to the stack between the two.
static bool runs_on(const struct flow_node *node, const struct flow_node *next)
{
    const struct instruction *instruction = &node->instruction;
    if (node->function != next->function)
        return false;
    if (instruction->kind == INSTRUCTION_UNKNOWN)
        return true;
    bool is_untaken_branch = instruction->kind == INSTRUCTION_JUMP && instruction->is_conditional &&
                             instruction->target != next->pc;
    return next->pc == node->pc + instruction->length &&
           (instruction->kind == INSTRUCTION_PLAIN || is_untaken_branch);
}

static struct flow_range *cut_range(struct stacks *stacks, const struct event *event)
{
    struct stacks_internal *internal = stacks->internal;
    internal->cut_nodes.count = 0;
    for (size_t n = 0; n < event->count; n++) {
        struct event instruction = flow_instruction_of(event, n);
        struct flow_node *node = flow_node_executed(stacks, &instruction);
        if (node && n > 0 && !runs_on(internal->cut_nodes.items[n - 1], node))
            break;
        if (!node || !array_push(&internal->cut_nodes, node))
            return NULL;
    }
    size_t count = internal->cut_nodes.count;
    struct flow_range *range =
        arena_allocate(&internal->nodes, sizeof *range + count * sizeof(const struct site *));
    if (!range)
        return NULL;
    range->first = internal->cut_nodes.items[0];
    range->last = internal->cut_nodes.items[count - 1];
    range->offset = event->first;
    range->count = (uint16_t)count;
    range->index = internal->range_count++;
    for (size_t n = 0; n < count; n++)
        range->sites[n] = internal->cut_nodes.items[n]->site;
    return range;
}

static uint64_t key_of(const struct event *event, uint16_t count)
{
    return (uint64_t)event->range->index << 32 | (uint64_t)event->first << 16 | count;
}

struct flow_range *flow_range_of(struct stacks *stacks, const struct event *event)
{
    struct map *cuts = &stacks->internal->cuts;
    struct flow_range *range = stacks_known_range(stacks, event);
    if (range || (range = map_get_pointer(cuts, key_of(event, event->count))))
        return range;
    if (!(range = cut_range(stacks, event)))
        return NULL;
    struct flow_range *same = map_get_pointer(cuts, key_of(event, range->count));
    range = same ? same : range;
    while (stacks->ranges.count <= event->range->index) {
        if (!array_push(&stacks->ranges, NULL))
            return NULL;
    }
    struct flow_range **usual = &stacks->ranges.items[event->range->index];
    if (range->offset == 0 && (!*usual || (*usual)->count < range->count))
        *usual = range;
    return map_put_pointer(cuts, key_of(event, event->count), range) &&
                   map_put_pointer(cuts, key_of(event, range->count), range)
               ? range
               : NULL;
}

bool stacks_cut_range(struct stacks *stacks, struct event *rest, struct event *step)
{
    const struct flow_range *range = flow_range_of(stacks, rest);
    if (!range)
        return false;
    *step = *rest;
    // An instruction that runs again after a fault is not counted again.
    step->count = range->first->has_faulted ? 1 : range->count;
    rest->first += step->count;
    rest->count -= step->count;
    if (rest->count > 0) {
        rest->pc = event_range_instruction(rest, 0)->pc;
        step->flags &= ~(HAS_TIME | HAS_CYCLE | IS_UNRETIRED);
        step->time = step->cycle = 0;
    }
    return true;
}
