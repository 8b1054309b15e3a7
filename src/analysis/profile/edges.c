#include "analysis/profile/edges.h"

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

static struct edge edge_of_call(const struct profile *profile, const struct tally *call)
{
    const struct site *site = profile_site(profile, call->key.parts[CALL_SITE]);
    struct edge edge = {profile_function(profile, call->key.parts[CALL_CALLER]),
                        profile_function(profile, call->key.parts[CALL_CALLEE]), call->count};
    if (edge.caller && edge.callee->is_stub)
        edge.calls = 0;
    // A call log tells where its outermost calls came from, though it has no frame there.
    if (!edge.caller && site)
        edge.caller = site->function;
    return edge;
}

static int compare_edges(const void *left, const void *right, void *numbers)
{
    const struct edge *a = left, *b = right;
    int order = COMPARE(b->calls, a->calls);
    order = order ? order : strcmp(a->caller->name, b->caller->name);
    order = order ? order : strcmp(a->callee->name, b->callee->name);
    order = order ? order
                  : COMPARE(profile_number_at(numbers, a->caller->index),
                            profile_number_at(numbers, b->caller->index));
    return order ? order
                 : COMPARE(profile_number_at(numbers, a->callee->index),
                           profile_number_at(numbers, b->callee->index));
}

static bool mark_guesses(edge_list *edges, const struct profile *profile)
{
    const struct tallies *guesses = profile_table(profile, TABLE_OF_GUESSES);
    struct map guessed = {0};
    bool done = true;
    for (size_t i = 0; done && i < guesses->count; i++)
        done =
            map_put(&guessed, profile_function(profile, guesses->items[i].key.parts[0])->index, 1);
    for (size_t i = 0; i < edges->count; i++) {
        struct edge *edge = &edges->items[i];
        edge->is_guessed =
            map_get(&guessed, edge->caller->index) && map_get(&guessed, edge->callee->index);
    }
    map_free(&guessed);
    return done;
}

bool edges_collect(edge_list *edges, const struct profile *profile, struct error *error)
{
    const struct tallies *calls = profile_table(profile, TABLE_OF_CALLS);
    const struct tallies *traps = profile_table(profile, TABLE_OF_INTERRUPTIONS);
    struct map numbers = {0};
    bool done = true;
    for (size_t i = 0; done && i < calls->count; i++)
        done = add_edge(edges, &numbers, edge_of_call(profile, &calls->items[i]));
    for (size_t i = 0; done && i < traps->count; i++) {
        const uint32_t *key = traps->items[i].key.parts;
        done = add_edge(edges, &numbers,
                        (struct edge){profile_function(profile, key[INTERRUPTION_FUNCTION]),
                                      profile_function(profile, key[INTERRUPTION_HANDLER]),
                                      traps->items[i].count});
    }
    map_free(&numbers);
    if (edges->count > 0)
        qsort_r(edges->items, edges->count, sizeof *edges->items, compare_edges,
                (void *)&profile->function_numbers);
    return (done && mark_guesses(edges, profile)) || error_no_memory(error);
}
