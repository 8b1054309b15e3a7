// The engine's nodes: one for each site that it has met.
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
