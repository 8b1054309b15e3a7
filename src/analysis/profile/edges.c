#include "analysis/profile/ranking.h"

#include <stdlib.h>

static bool add_edge(edge_list *edges, struct map *numbers, struct edge edge)
{
    if (!edge.caller || edge.calls == 0)
        return true;
    uint64_t key = (uint64_t)edge.caller->index << 32 | edge.callee->index;
    uint64_t number = map_get(numbers, key);
    if (!number)
        return array_push(edges, edge) && map_put(numbers, key, edges->count);
    edges->items[number - 1].calls += edge.calls;
    return true;
}

// A call log tells where its outermost calls came from, though it has no frame there.
static const struct function *caller_of(const struct profile_node *node)
{
    if (node->parent)
        return node->parent->function;
    return node->call_site ? node->call_site->function : NULL;
}

static int compare_edges(const void *left, const void *right, void *profile)
{
    const struct edge *a = left, *b = right;
    int order = COMPARE(b->calls, a->calls);
    order = order ? order : strcmp(a->caller->name, b->caller->name);
    order = order ? order : strcmp(a->callee->name, b->callee->name);
    order = order ? order
                  : COMPARE(profile_function_rank(profile, a->caller),
                            profile_function_rank(profile, b->caller));
    return order ? order
                 : COMPARE(profile_function_rank(profile, a->callee),
                           profile_function_rank(profile, b->callee));
}

bool edges_collect(edge_list *edges, const struct profile *profile, struct error *error)
{
    struct map numbers = {0};
    bool done = true;
    for (size_t i = 0; done && i < profile->nodes.count; i++) {
        const struct profile_node *node = profile->nodes.items[i];
        done =
            (node->function->is_stub && node->parent) ||
            add_edge(edges, &numbers, (struct edge){caller_of(node), node->function, node->calls});
    }
    for (size_t i = 0; done && i < profile->interruptions.count; i++) {
        const struct profile_interruption *trap = &profile->interruptions.items[i];
        done = add_edge(edges, &numbers, (struct edge){trap->function, trap->handler, trap->count});
    }
    map_free(&numbers);
    if (edges->count > 0)
        qsort_r(edges->items, edges->count, sizeof *edges->items, compare_edges, (void *)profile);
    return done || error_no_memory(error);
}
