// The log for programs. `traces` has names as they were logged; what --show adds has them repaired.
#include "base/json.h"
#include "base/quote.h"
#include "views/jit/info.h"
#include "views/jit/python.h"
#include "views/jit/view.h"

#include <stdlib.h>

static void add_text_or_null(struct json *json, const char *key, struct text text)
{
    if (text.length > 0)
        json_text(json, key, text);
    else
        json_null(json, key);
}

static void add_logged_location(struct json *json, const char *key,
                                const struct jit_position *position)
{
    if (!position) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    for (size_t i = 0; i < position->field_count; i++) {
        const struct jit_field *field = &position->fields[i];
        if (field->is_text)
            json_text(json, jit_meaning_names[field->meaning], field->text);
        else
            json_signed(json, jit_meaning_names[field->meaning], field->number);
    }
    json_close_object(json);
}

static void add_line_members(struct json *json, const struct jit_position *position)
{
    static const struct jit_position nowhere = {.line = -1};
    position = position ? position : &nowhere;
    add_text_or_null(json, "filename", position->file.text);
    json_unsigned_or_null(json, "lineno", position->line >= 0, (uint64_t)position->line);
    add_text_or_null(json, "scope", position->scope.text);
}

// An op's name is the log's own text, which the writer's keys may not be.
static bool add_op_total(struct json *json, struct text name, size_t count)
{
    struct buffer key = {0};
    quote_json(&key, name);
    if (!key.failed) {
        key.bytes[key.length - 1] = '\0';
        json_unsigned(json, key.bytes + 1, count);
    }
    bool done = !key.failed;
    buffer_free(&key);
    return done;
}

static bool add_op_totals(struct json *json, const struct jit_view *view)
{
    const struct names *names = &view->log->op_names;
    size_t *counts = malloc((names->list.count + 1) * sizeof *counts);
    bool done = counts != NULL;
    json_open_object(json, "op_totals");
    for (enum jit_stage_kind kind = 0; done && kind < JIT_STAGE_KINDS; kind++) {
        if (jit_count_ops(view->log, view->selected, kind, counts) == 0)
            continue;
        json_open_object(json, jit_stage_names[kind]);
        for (size_t i = 0; done && i < names->list.count; i++)
            done = counts[i] == 0 || add_op_total(json, names->list.items[i], counts[i]);
        json_close_object(json);
    }
    json_close_object(json);
    free(counts);
    return done;
}

static void add_links(struct json *json, const struct jit_log *log, const struct jit_trace *trace)
{
    const struct jit_reference *guard = &trace->guard;
    jit_add_trace_index(json, "parent", guard->trace);
    if (trace->kind == JIT_BRIDGE) {
        json_open_object(json, "guard");
        json_address(json, "descr", guard->descr);
        json_unsigned_or_null(json, "op", guard->trace != NULL, guard->op);
        add_text_or_null(json, "opname",
                         guard->trace ? jit_op_name(log, &log->items.items[guard->item])
                                      : text_of(""));
        add_logged_location(json, "location", trace->guard_merge_point);
        json_close_object(json);
    } else {
        json_null(json, "guard");
    }
    if (trace->jumps) {
        json_open_object(json, "jump");
        json_address(json, "descr", trace->jump.descr);
        jit_add_trace_index(json, "trace", trace->jump.trace);
        json_unsigned_or_null(json, "op", trace->jump.trace != NULL, trace->jump.op);
        json_close_object(json);
    } else {
        json_null(json, "jump");
    }
}

static void add_list(struct json *json, const char *key, struct text list)
{
    json_open_array(json, key);
    for (struct text element; text_take_until(&list, ',', &element);)
        json_text(json, NULL, element);
    json_close_array(json);
}

static void add_op(struct json *json, const struct jit_log *log, const struct jit_item *op)
{
    json_open_object(json, NULL);
    json_text(json, "opname", jit_op_name(log, op));
    json_text(json, "result", op->text->result);
    add_list(json, "args", op->text->arguments);
    json_address_or_null(json, "descr", op->has_descr, op->descr);
    add_text_or_null(json, "descr_text", op->text->descr);
    add_list(json, "fail_args", op->text->fail_arguments);
    add_line_members(json, op->position);
    add_text_or_null(json, "opcode", op->position ? op->position->opcode.text : text_of(""));
    json_close_object(json);
}

static bool add_listing(struct json *json, const struct jit_view *view,
                        const struct jit_trace *trace, struct error *error)
{
    json_open_array(json, "listing");
    for (size_t i = 0; i < trace->stages.count; i++) {
        const struct jit_stage *stage = &trace->stages.items[i];
        if (!jit_view_lists(view, trace, stage))
            continue;
        if (!jit_view_load(view, stage, error))
            return false;
        json_open_object(json, NULL);
        json_string(json, "stage", jit_stage_names[stage->kind]);
        add_list(json, "input_args", stage->inputs);
        json_open_array(json, "ops");
        for (size_t j = stage->first; j < stage->end; j++) {
            if (view->log->items.items[j].role != JIT_MERGE_POINT)
                add_op(json, view->log, &view->log->items.items[j]);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    return true;
}

static bool add_trace(struct json *json, const struct jit_view *view, const struct jit_trace *trace,
                      struct error *error)
{
    json_open_object(json, NULL);
    json_unsigned(json, "index", trace->index);
    json_unsigned(json, "id", trace->id);
    json_string(json, "kind", jit_kind_names[trace->kind]);
    add_links(json, view->log, trace);
    json_bool(json, "has_counters", trace->counted);
    json_unsigned(json, "entry_count", trace->entry_count);
    json_open_array(json, "labels");
    for (size_t i = 0; i < trace->labels.count; i++) {
        const struct jit_label *label = &trace->labels.items[i];
        json_open_object(json, NULL);
        json_unsigned(json, "op", label->place.op);
        json_address(json, "descr", label->place.descr);
        json_unsigned(json, "count", label->count);
        json_close_object(json);
    }
    json_close_array(json);
    add_logged_location(json, "first_location", trace->first_position);
    if (jit_view_is_listing(view) && !add_listing(json, view, trace, error))
        return false;
    json_close_object(json);
    return output_drain(view->output, error);
}

static void add_finding(struct json *json, const struct jit_view *view,
                        const struct jit_finding *finding)
{
    json_open_object(json, NULL);
    add_text_or_null(json, "opname",
                     finding->op ? jit_op_name(view->log, finding->op) : text_of(""));
    json_unsigned_or_null(json, "count", finding->counted, finding->count);
    if (view->show == JIT_SHOW_GUARDS) {
        jit_add_trace_index(json, "bridge", finding->trace);
    } else {
        json_unsigned_or_null(json, "in_loop_body", finding->counted, finding->in_the_body);
        add_text_or_null(json, "subject", finding->subject);
        jit_add_trace_index(json, "callee", finding->callee);
        json_bool(json, "grows", finding->growing > 0);
    }
    add_text_or_null(json, "advice", text_of(finding->advice.text ? finding->advice.text : ""));
    json_close_object(json);
}

static bool add_ranking(struct json *json, const struct jit_view *view, struct error *error)
{
    struct jit_ranking ranking = {0};
    bool done = jit_view_rank(view, &ranking, error);
    json_open_array(json, "lines");
    for (size_t i = 0; done && i < jit_view_rows(view, ranking.lines.count); i++) {
        const struct jit_ranked_line *line = &ranking.lines.items[i];
        struct text text;
        done = jit_source_text(view->log, view->sources, line->sum.position, &text, error);
        json_open_object(json, NULL);
        add_line_members(json, line->sum.position);
        add_text_or_null(json, "text", text);
        json_unsigned_or_null(json, "count", line->sum.counted, line->sum.count);
        if (view->show == JIT_SHOW_COSTS)
            json_bool(json, "grows", line->sum.growing > 0);
        json_open_array(json, "ops");
        for (size_t j = 0; j < line->finding_count; j++)
            add_finding(json, view, &line->findings[j]);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    jit_ranking_free(&ranking);
    return done;
}

bool jit_show_json(const struct jit_view *view, struct error *error)
{
    const struct jit_log *log = view->log;
    struct json json = {.buffer = &view->output->buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    jit_info_add_members(&json, log, view->selected);
    if (!add_op_totals(&json, view))
        return error_no_memory(error);
    json_open_array(&json, "traces");
    for (size_t i = 0; i < log->traces.count; i++) {
        if (view->selected[i] && !add_trace(&json, view, log->traces.items[i], error))
            return false;
    }
    json_close_array(&json);
    bool is_ranking = view->show == JIT_SHOW_GUARDS || view->show == JIT_SHOW_COSTS;
    if (is_ranking && !add_ranking(&json, view, error))
        return false;
    json_close_object(&json);
    return true;
}
