// The page for a trace: its flame graph, and who called whom.
#include "analysis/profile/edges.h"
#include "analysis/profile/flame.h"
#include "views/report/trace_page.h"

#include <stdlib.h>

struct row_edge {
    uint32_t caller, callee; // rows
    uint64_t calls;
    struct cost total;
    size_t counted_up_to; // the flame node that follows the latest call in `total`
};

struct stack_lister {
    struct trace_page *page;
    struct flame flame;
    struct subtree {
        size_t end; // the node that follows it
        uint64_t calls;
    } * subtrees; // by flame node
    ARRAY(struct row_edge) edges;
    struct map edge_numbers; // plus one, by caller and callee
};

static bool measure_subtrees(struct stack_lister *lister)
{
    const struct flame_node *nodes = lister->flame.nodes.items;
    struct subtree *subtrees = calloc(lister->flame.nodes.count + 1, sizeof *subtrees);
    if (!(lister->subtrees = subtrees))
        return error_no_memory(lister->page->page.error);
    for (size_t i = lister->flame.nodes.count; i-- > 0;) {
        subtrees[i].calls += nodes[i].calls;
        subtrees[i].end = subtrees[i].end ? subtrees[i].end : i + 1;
        if (nodes[i].depth == 0)
            continue;
        struct subtree *parent = &subtrees[nodes[i].parent];
        parent->calls += subtrees[i].calls;
        parent->end = parent->end ? parent->end : subtrees[i].end;
    }
    return true;
}

static bool add_flame(struct stack_lister *lister)
{
    struct trace_page *page = lister->page;
    struct json *json = &page->page.json;
    bool done = true;
    json_open_array(json, "flame");
    for (size_t i = 0; done && i < lister->flame.nodes.count; i++) {
        const struct flame_node *node = &lister->flame.nodes.items[i];
        done = trace_page_add_row(page, node->row) && page_drain(&page->page);
        json_unsigned(json, NULL, node->depth);
        trace_page_add_portion(page, node->total);
        if (page->profile->content & CONTENT_CALLS) {
            json_unsigned(json, NULL, lister->subtrees[i].calls);
            page_add_share(&page->page, NULL, lister->subtrees[i].calls, page->calls);
        }
    }
    json_close_array(json);
    return done;
}

// Valid until the next call. NULL on failure.
static struct row_edge *edge_between(struct stack_lister *lister, uint32_t caller, uint32_t callee)
{
    uint64_t key = (uint64_t)caller << 32 | callee, number = map_get(&lister->edge_numbers, key);
    if (number || (array_push(&lister->edges, (struct row_edge){caller, callee}) &&
                   map_put(&lister->edge_numbers, key, number = lister->edges.count)))
        return &lister->edges.items[number - 1];
    error_no_memory(lister->page->page.error);
    return NULL;
}

// A call inside another between the same two functions adds nothing to their total.
static bool sum_flame_edges(struct stack_lister *lister)
{
    const struct flame_node *nodes = lister->flame.nodes.items;
    for (size_t i = 0; i < lister->flame.nodes.count; i++) {
        if (nodes[i].depth == 0)
            continue;
        struct row_edge *edge = edge_between(lister, nodes[nodes[i].parent].row, nodes[i].row);
        if (!edge)
            return false;
        // Only the flame graph tells which inlined function made a call.
        edge->calls += lister->page->run->shows_inlined ? nodes[i].calls : 0;
        if (i >= edge->counted_up_to) {
            cost_add(&edge->total, nodes[i].total);
            edge->counted_up_to = lister->subtrees[i].end;
        }
    }
    return true;
}

static bool count_calls(struct stack_lister *lister, uint32_t caller, uint32_t callee,
                        uint64_t calls)
{
    struct row_index *index = &lister->page->ranking.index;
    const struct row_list *from = rows_of_function(index, caller);
    const struct row_list *to = from ? rows_of_function(index, callee) : NULL;
    if (to && (from->count == 0 || to->count == 0))
        return true;
    struct row_edge *edge = to ? edge_between(lister, from->rows[0], to->rows[0]) : NULL;
    if (edge)
        edge->calls += calls;
    return edge != NULL;
}

// These are exact even if the flame graph is pruned, and include the interruptions.
static bool count_edges(struct stack_lister *lister)
{
    const struct profile *profile = lister->page->profile;
    const struct profile_numbers *numbers = &profile->function_numbers;
    edge_list edges = {0};
    bool done = edges_collect(&edges, profile, lister->page->page.error);
    for (size_t i = 0; done && i < edges.count; i++)
        done = count_calls(lister, profile_number_at(numbers, edges.items[i].caller->index),
                           profile_number_at(numbers, edges.items[i].callee->index),
                           edges.items[i].calls);
    free(edges.items);
    return done;
}

static bool count_interruptions(struct stack_lister *lister)
{
    const struct tallies *traps = profile_table(lister->page->profile, TABLE_OF_INTERRUPTIONS);
    bool done = true;
    for (size_t i = 0; done && i < traps->count; i++) {
        const uint32_t *key = traps->items[i].key.parts;
        done = count_calls(lister, key[INTERRUPTION_FUNCTION], key[INTERRUPTION_HANDLER],
                           traps->items[i].count);
    }
    return done;
}

// A stub has a row, so it has callers, though neither the flame graph nor the edges show it.
static bool count_stub_calls(struct stack_lister *lister)
{
    const struct profile *profile = lister->page->profile;
    const struct tallies *calls = profile_table(profile, TABLE_OF_CALLS);
    bool done = true;
    for (size_t i = 0; done && i < calls->count; i++) {
        const uint32_t *key = calls->items[i].key.parts;
        if (calls->items[i].count > 0 && profile_function(profile, key[CALL_CALLEE])->is_stub)
            done = count_calls(lister, key[CALL_CALLER], key[CALL_CALLEE], calls->items[i].count);
    }
    return done;
}

static bool add_edges(struct stack_lister *lister)
{
    struct trace_page *page = lister->page;
    struct json *json = &page->page.json;
    bool done = sum_flame_edges(lister) && count_stub_calls(lister) &&
                (page->run->shows_inlined ? count_interruptions : count_edges)(lister);
    json_bool(json, "lacksCalls", page->is_pruned && page->run->shows_inlined);
    json_open_array(json, "edges");
    for (size_t i = 0; done && i < lister->edges.count; i++) {
        const struct row_edge *edge = &lister->edges.items[i];
        done = trace_page_add_row(page, edge->caller) && trace_page_add_row(page, edge->callee) &&
               page_drain(&page->page);
        trace_page_add_cost(page, edge->total);
        json_unsigned(json, NULL, edge->calls);
    }
    json_close_array(json);
    return done;
}

bool trace_page_add_stacks(struct trace_page *page)
{
    struct stack_lister lister = {page};
    bool done = flame_build(&lister.flame, &page->ranking.index) && measure_subtrees(&lister) &&
                add_flame(&lister) && add_edges(&lister);
    flame_free(&lister.flame);
    free(lister.subtrees);
    free(lister.edges.items);
    map_free(&lister.edge_numbers);
    return done;
}
