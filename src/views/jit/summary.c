#include "jit/forest.h"
#include "views/jit/phrases.h"
#include "views/jit/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    DEEPEST_INDENT = 24 // levels; below it a bridge names its parent
};

static bool add_node(const struct jit_view *view, const struct jit_node *node, struct error *error)
{
    struct buffer *buffer = &view->output->buffer;
    const struct jit_trace *trace = node->trace;
    jit_add_count_column(buffer, trace->counted, node->runs);
    buffer_add_repeated(buffer, ' ', 2 + 2 * MIN(node->depth, DEEPEST_INDENT));
    jit_add_trace_title(buffer, view->log, trace);
    if (node->depth > DEEPEST_INDENT)
        buffer_printf(buffer, ", out of bridge %" PRIu64, trace->guard.trace->id);
    if (jit_loop_label(trace) && trace->counted)
        buffer_printf(buffer, ", entered %" PRIu64 " time%s", trace->entry_count,
                      trace->entry_count == 1 ? "" : "s");
    if (!node->selected)
        buffer_add(buffer, " (not selected)");
    return jit_end_with_source(
               view, trace->guard.trace ? trace->guard_position : trace->first_position, error) &&
           output_drain(view->output, error);
}

static bool add_forest(const struct jit_view *view, const struct jit_forest *forest,
                       struct error *error)
{
    struct buffer *buffer = &view->output->buffer;
    size_t roots = 0;
    for (size_t i = 0; i < forest->count; i++) {
        bool is_root = forest->items[i].depth == 0;
        roots += is_root;
        if (jit_view_rows(view, roots) < roots)
            continue;
        if (is_root)
            buffer_add_char(buffer, '\n');
        if (i == 0)
            jit_add_heading(buffer, "        runs  trace");
        if (!add_node(view, &forest->items[i], error))
            return false;
    }
    jit_add_omitted(buffer, roots - jit_view_rows(view, roots));
    return true;
}

static bool add_uncompiled(const struct jit_view *view, struct error *error)
{
    struct buffer *buffer = &view->output->buffer;
    bool is_first = true;
    for (size_t i = 0; i < view->log->traces.count; i++) {
        const struct jit_trace *trace = view->log->traces.items[i];
        if (!view->selected[i] || jit_is_compiled(trace))
            continue;
        if (is_first) {
            buffer_add_char(buffer, '\n');
            jit_add_heading(buffer, "Traced, but not compiled:");
        }
        is_first = false;
        if (!add_node(view, &(struct jit_node){trace, .selected = true}, error))
            return false;
    }
    return true;
}

bool jit_show_summary(const struct jit_view *view, struct error *error)
{
    jit_add_counts(&view->output->buffer, view->log, view->selected);
    jit_add_caveats(&view->output->buffer, view->log);
    struct jit_forest forest = {0};
    bool done = jit_forest_build(&forest, view->log, view->selected, error) &&
                add_forest(view, &forest, error) && add_uncompiled(view, error);
    free(forest.items);
    return done;
}
