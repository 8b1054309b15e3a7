#include "jit/forest.h"

#include <stdlib.h>

// Where a trace's subtree goes in the forest.
struct extent {
    size_t size; // in nodes; 0 if nothing in it is selected
    size_t next; // the place for its next child
    size_t depth;
};

static uint64_t runs_of(const struct jit_trace *trace)
{
    const struct jit_label *label = jit_loop_label(trace);
    return label ? label->count : trace->entry_count;
}

// Parents come before their children, and the hotter of two siblings first.
static int by_depth_and_heat(const void *left, const void *right)
{
    const struct jit_node *a = left, *b = right;
    if (a->depth != b->depth)
        return COMPARE(a->depth, b->depth);
    if (a->runs != b->runs)
        return COMPARE(b->runs, a->runs);
    return COMPARE(a->trace->index, b->trace->index);
}

// A bridge comes after its parent in the log, so one pass backwards sums up every subtree.
static void measure(const struct jit_log *log, const bool *selected, struct extent *extents)
{
    for (size_t i = log->traces.count; i-- > 0;) {
        const struct jit_trace *trace = log->traces.items[i];
        extents[i].size += extents[i].size > 0 || (selected[i] && jit_is_compiled(trace));
        if (trace->guard.trace)
            extents[trace->guard.trace->index].size += extents[i].size;
    }
}

static bool list_nodes(struct jit_forest *nodes, const struct jit_log *log, const bool *selected,
                       struct extent *extents)
{
    for (size_t i = 0; i < log->traces.count; i++) {
        const struct jit_trace *trace = log->traces.items[i], *parent = trace->guard.trace;
        extents[i].depth = parent ? extents[parent->index].depth + 1 : 0;
        struct jit_node node = {trace, runs_of(trace), extents[i].depth, selected[i]};
        if (extents[i].size > 0 && !array_push(nodes, node))
            return false;
    }
    array_sort(nodes, by_depth_and_heat);
    return true;
}

static void place_nodes(struct jit_forest *forest, const struct jit_forest *nodes,
                        struct extent *extents)
{
    for (size_t i = 0; i < nodes->count; i++) {
        const struct jit_trace *trace = nodes->items[i].trace, *parent = trace->guard.trace;
        size_t *place = parent ? &extents[parent->index].next : &forest->count;
        forest->items[*place] = nodes->items[i];
        extents[trace->index].next = *place + 1;
        *place += extents[trace->index].size;
    }
}

bool jit_forest_build(struct jit_forest *forest, const struct jit_log *log, const bool *selected,
                      struct error *error)
{
    struct extent *extents = calloc(log->traces.count + 1, sizeof *extents);
    if (!extents)
        return error_no_memory(error);
    measure(log, selected, extents);
    struct jit_forest nodes = {0};
    bool done = list_nodes(&nodes, log, selected, extents) && array_reserve(forest, nodes.count);
    if (done)
        place_nodes(forest, &nodes, extents);
    free(nodes.items);
    free(extents);
    return done || error_no_memory(error);
}
