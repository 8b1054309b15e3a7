// The page for a JIT log: its traces, line by line.
#include "views/report/jit_page.h"

#include "jit/forest.h"
#include "jit/steps.h"
#include "views/jit/info.h"
#include "views/jit/phrases.h"

#include <stdlib.h>

const struct jit_stage *jit_page_stage(const struct jit_trace *trace)
{
    const struct jit_stage *stage = jit_stage_of(trace, JIT_OPT);
    return stage || trace->stages.count == 0 ? stage
                                             : &trace->stages.items[trace->stages.count - 1];
}

static void add_op(struct jit_page *page, size_t item)
{
    struct json *json = &page->page.json;
    const struct jit_item *op = &page->log->items.items[item];
    bool is_guard = op->role == JIT_GUARD;
    json_open_array(json, NULL);
    json_string(json, NULL, is_guard ? "guard" : jit_is_cost(op) ? "cost" : "");
    json_text(json, NULL, op->text->result);
    json_text(json, NULL, jit_op_name(page->log, op));
    json_text(json, NULL, op->text->arguments);
    if (is_guard) {
        json_address(json, NULL, op->descr);
        json_unsigned(json, NULL, map_get(&page->log->counts, item));
    } else {
        json_text(json, NULL, op->text->descr);
    }
    json_close_array(json);
}

// Where the steady state of a loop begins: after its last label. 0 if the trace does not loop.
static size_t find_body(const struct jit_log *log, const struct jit_trace *trace,
                        const struct jit_stage *stage)
{
    for (size_t i = stage->end; jit_loop_label(trace) && i > stage->first; i--) {
        if (log->items.items[i - 1].role == JIT_LABEL)
            return i;
    }
    return 0;
}

// One pass over a Python line, from `step` on. Returns the first step of the next line, or NULL.
static const struct jit_step *add_line(struct jit_page *page, const struct jit_trace *trace,
                                       struct jit_steps *steps, const struct jit_step *step)
{
    struct json *json = &page->page.json;
    const struct jit_position *position = step->position;
    uint64_t ops = 0;
    jit_page_add_position(json, "position", position);
    json_unsigned_or_null(json, "runs", step->counted, step->runs);
    json_open_array(json, "steps");
    do {
        json_open_array(json, NULL);
        jit_page_add_position(json, NULL, step->position);
        json_unsigned(json, NULL, step->first);
        for (size_t i = step->first; i < step->end; i++, ops++)
            add_op(page, i);
        json_close_array(json);
    } while ((step = jit_steps_next(steps)) && !step->starts_line);
    json_close_array(json);
    json_unsigned(json, "ops", ops);
    if (position && jit_is_compiled(trace)) {
        uint64_t *sum = &page->line_ops[position->line_key];
        *sum += ops + (*sum == 0);
    }
    return step;
}

static bool add_lines(struct jit_page *page, const struct jit_trace *trace,
                      const struct jit_stage *stage)
{
    struct json *json = &page->page.json;
    struct jit_steps steps = jit_steps_of(page->log, trace, stage);
    size_t body = find_body(page->log, trace, stage);
    for (const struct jit_step *step = jit_steps_next(&steps); step;) {
        json_open_object(json, NULL);
        if (body && step->first >= body) {
            json_bool(json, "beginsBody", true);
            body = 0;
        }
        step = add_line(page, trace, &steps, step);
        json_close_object(json);
        if (!page_drain(&page->page))
            return false;
    }
    return true;
}

static bool add_trace(struct jit_page *page, const struct jit_trace *trace)
{
    struct json *json = &page->page.json;
    const struct jit_reference *guard = &trace->guard;
    const struct jit_stage *stage = jit_page_stage(trace);
    json_open_object(json, NULL);
    json_string(json, "kind", jit_kind_names[trace->kind]);
    json_unsigned(json, "id", trace->id);
    json_text(json, "driver", trace->driver);
    jit_page_add_position(json, "position",
                          guard->trace ? trace->guard_position : trace->first_position);
    json_unsigned_or_null(json, "entries", trace->counted, trace->entry_count);
    jit_add_trace_index(json, "parent", guard->trace);
    jit_add_trace_index(json, "target", trace->jumps ? trace->jump.trace : NULL);
    json_address(json, "guardDescr", guard->descr);
    json_text(json, "guard",
              guard->trace ? jit_op_name(page->log, &page->log->items.items[guard->item])
                           : text_of(""));
    json_open_array(json, "lines");
    bool done = !stage || add_lines(page, trace, stage);
    json_close_array(json);
    json_close_object(json);
    return done;
}

bool jit_page_add_traces(struct jit_page *page)
{
    struct json *json = &page->page.json;
    struct jit_forest forest = {0};
    bool done = jit_forest_build(&forest, page->log, page->all, page->page.error);
    json_open_array(json, "forest");
    for (size_t i = 0; done && i < forest.count; i++) {
        const struct jit_node *node = &forest.items[i];
        json_open_object(json, NULL);
        jit_add_trace_index(json, "trace", node->trace);
        json_unsigned(json, "depth", node->depth);
        json_unsigned_or_null(json, "runs", node->trace->counted, node->runs);
        json_close_object(json);
    }
    json_close_array(json);
    free(forest.items);
    json_open_array(json, "traces");
    for (size_t i = 0; done && i < page->log->traces.count; i++)
        done = add_trace(page, page->log->traces.items[i]);
    json_close_array(json);
    return done;
}

static void add_summary(struct jit_page *page)
{
    struct json *json = &page->page.json;
    size_t counts[JIT_KINDS];
    jit_count_kinds(page->log, NULL, counts);
    json_open_object(json, "kinds");
    for (size_t kind = 0; kind < JIT_KINDS; kind++)
        json_unsigned(json, jit_kind_names[kind], counts[kind]);
    json_close_object(json);
    json_text(json, "machine", page->log->machine);
    jit_add_caveats(&page->page.scratch, page->log);
    page_add_scratch(&page->page, "caveats");
}

bool report_jit(const struct report *report, const struct jit_log *log, struct error *error)
{
    // There are no more lines than positions.
    struct jit_page page = {page_open(report, web_jit_page, error), log,
                            malloc(log->traces.count + 1),
                            calloc(log->positions.count + 1, sizeof *page.line_ops)};
    bool done = (page.all && page.line_ops) || error_no_memory(error);
    if (done) {
        memset(page.all, true, log->traces.count);
        add_summary(&page);
        done = jit_page_add_traces(&page) && jit_page_add_source(&page) &&
               jit_page_add_rankings(&page);
    }
    free(page.all);
    free(page.line_ops);
    return page_close(&page.page, done);
}
