// The page for a JIT log.
#include "jit/forest.h"
#include "jit/line_runs.h"
#include "jit/ranking.h"
#include "jit/steps.h"
#include "views/jit/info.h"
#include "views/jit/phrases.h"
#include "views/jit/python.h"
#include "views/report/page.h"

#include <stdlib.h>

struct jit_page {
    struct page page;
    const struct jit_log *log;
    bool *all;                  // selects every trace
    struct jit_runs *line_runs; // by position
    struct names files;
    struct buffer phrase;
};

// Adds what was put into `phrase`, and empties that.
static void add_phrase(struct jit_page *page, const char *key)
{
    json_text(&page->page.json, key, buffer_text(&page->phrase));
    page->phrase.length = 0;
}

static void add_name(struct jit_page *page, const char *key, struct jit_name name)
{
    jit_add_name(&page->phrase, STYLE_PLAIN, name);
    add_phrase(page, key);
}

static void add_position(struct json *json, const char *key, const struct jit_position *position)
{
    json_unsigned_or_null(json, key, position != NULL, position ? position->number : 0);
}

static bool describe_position(struct jit_page *page, const struct jit_position *position)
{
    struct json *json = &page->page.json;
    struct text text;
    size_t file;
    if (!jit_source_text(page->log, page->page.report->sources, position, &text, page->page.error))
        return false;
    jit_add_name(&page->phrase, STYLE_PLAIN, position->file);
    if (!names_add(&page->files, buffer_text(&page->phrase), &file))
        return error_no_memory(page->page.error);
    page->phrase.length = 0;
    const struct jit_source_line *embedded =
        jit_embedded_line(page->log, position->file.text, position->line);
    json_open_object(json, NULL);
    json_unsigned(json, "file", file);
    json_signed(json, "line", position->line);
    json_signed(json, "offset", position->offset);
    add_name(page, "scope", position->scope);
    add_name(page, "opcode", position->opcode);
    json_unsigned(json, "indent", embedded ? embedded->indent : 0);
    json_text(json, "text", text);
    struct jit_runs runs = page->line_runs[position->number];
    json_unsigned_or_null(json, "lineRuns", runs.counted, runs.count);
    json_close_object(json);
    return page_drain(&page->page);
}

static bool add_positions_and_files(struct jit_page *page)
{
    struct json *json = &page->page.json;
    bool done = true;
    json_open_array(json, "positions");
    for (size_t i = 0; done && i < page->log->positions.count; i++)
        done = describe_position(page, page->log->positions.items[i]);
    json_close_array(json);
    json_open_array(json, "files");
    for (size_t i = 0; done && i < page->files.list.count; i++) {
        json_open_object(json, NULL);
        json_text(json, "path", page->files.list.items[i]);
        done = page_add_source(&page->page, page->files.list.items[i].start);
        json_close_object(json);
    }
    json_close_array(json);
    return done;
}

static void add_op(struct jit_page *page, size_t item)
{
    struct json *json = &page->page.json;
    const struct jit_item *op = &page->log->items.items[item];
    bool is_guard = op->role == JIT_GUARD;
    json_open_array(json, NULL);
    json_string(json, NULL,
                is_guard                ? "guard"
                : jit_is_cost(op)       ? "cost"
                : op->role == JIT_LABEL ? "label"
                                        : "");
    json_text(json, NULL, op->text->result);
    json_text(json, NULL, jit_op_name(page->log, op));
    json_text(json, NULL, op->text->arguments);
    if (is_guard)
        json_address(json, NULL, op->descr);
    else
        json_text(json, NULL, op->text->descr);
    json_close_array(json);
}

// The ops of the optimized stage, or of the last stage if the log has no such stage.
static bool add_steps(struct jit_page *page, const struct jit_trace *trace)
{
    struct json *json = &page->page.json;
    const struct jit_stage *stage = jit_stage_of(trace, JIT_OPT);
    if (!stage && trace->stages.count > 0)
        stage = &trace->stages.items[trace->stages.count - 1];
    json_open_array(json, "steps");
    if (stage) {
        struct jit_steps steps = jit_steps_of(page->log, trace, stage);
        for (const struct jit_step *step; (step = jit_steps_next(&steps));) {
            json_open_array(json, NULL);
            add_position(json, NULL, step->position);
            json_unsigned_or_null(json, NULL, step->counted, step->runs);
            json_bool(json, NULL, step->starts_line);
            for (size_t i = step->first; i < step->end; i++)
                add_op(page, i);
            json_close_array(json);
            if (!page_drain(&page->page))
                return false;
        }
    }
    json_close_array(json);
    return true;
}

static bool add_trace(struct jit_page *page, const struct jit_trace *trace)
{
    struct json *json = &page->page.json;
    const struct jit_reference *guard = &trace->guard;
    json_open_object(json, NULL);
    json_string(json, "kind", jit_kind_names[trace->kind]);
    json_unsigned(json, "id", trace->id);
    json_text(json, "driver", trace->driver);
    add_position(json, "position", guard->trace ? trace->guard_position : trace->first_position);
    json_unsigned_or_null(json, "entries", trace->counted, trace->entry_count);
    jit_add_trace_index(json, "parent", guard->trace);
    jit_add_trace_index(json, "target", trace->jumps ? trace->jump.trace : NULL);
    json_address(json, "guardDescr", guard->descr);
    json_text(json, "guard",
              guard->trace ? jit_op_name(page->log, &page->log->items.items[guard->item])
                           : text_of(""));
    bool done = add_steps(page, trace);
    json_close_object(json);
    return done;
}

static bool add_traces(struct jit_page *page)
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

static void add_finding(struct jit_page *page, const struct jit_finding *finding)
{
    struct json *json = &page->page.json;
    json_open_object(json, NULL);
    if (finding->op && jit_is_cost(finding->op))
        jit_add_cost(&page->phrase, page->log, finding);
    else if (finding->op)
        buffer_add_untrusted(&page->phrase, jit_op_name(page->log, finding->op));
    else
        buffer_add(&page->phrase, "a guard that is not in the log");
    add_phrase(page, "what");
    json_string(json, "advice", finding->brings_advice ? finding->advice.text : "");
    json_bool(json, "grows", finding->growing > 0);
    jit_add_trace_index(json, "trace", finding->trace);
    add_position(json, "at",
                 finding->op && jit_is_cost(finding->op) ? finding->op->position : NULL);
    jit_add_trace_index(json, "callee", finding->callee);
    json_unsigned_or_null(json, "count", finding->counted, finding->count);
    json_close_object(json);
}

static bool add_ranking(struct jit_page *page, const char *key, typeof(jit_rank_guards) *rank)
{
    struct json *json = &page->page.json;
    struct jit_ranking ranking = {.by_trace = true};
    bool done = rank(&ranking, page->log, page->all, page->page.error);
    json_open_array(json, key);
    for (size_t i = 0; done && i < ranking.lines.count; i++) {
        const struct jit_ranked_line *line = &ranking.lines.items[i];
        json_open_object(json, NULL);
        add_position(json, "position", line->sum.position);
        json_unsigned_or_null(json, "count", line->sum.counted, line->sum.count);
        json_unsigned_or_null(json, "inLoopBody", line->sum.counted, line->sum.in_the_body);
        json_text(json, "driver", line->sum.trace->driver);
        json_open_array(json, "findings");
        for (size_t j = 0; j < line->finding_count; j++)
            add_finding(page, &line->findings[j]);
        json_close_array(json);
        json_close_object(json);
        done = page_drain(&page->page);
    }
    json_close_array(json);
    jit_ranking_free(&ranking);
    return done;
}

bool report_jit(const struct report *report, const struct jit_log *log, struct error *error)
{
    bool *all = malloc(log->traces.count + 1);
    struct jit_runs *line_runs = jit_count_line_runs(log);
    if (!all || !line_runs) {
        free(all);
        free(line_runs);
        return error_no_memory(error);
    }
    memset(all, true, log->traces.count);
    struct jit_page page = {page_open(report, web_jit_page, error), log, all, line_runs};
    json_text(&page.page.json, "machine", log->machine);
    jit_add_caveats(&page.phrase, log);
    add_phrase(&page, "caveats");
    bool done = add_positions_and_files(&page) && add_traces(&page) &&
                add_ranking(&page, "guards", jit_rank_guards) &&
                add_ranking(&page, "costs", jit_rank_costs) &&
                (!page.phrase.failed || error_no_memory(error)) && page_close(&page.page);
    buffer_free(&page.phrase);
    names_free(&page.files);
    free(all);
    free(line_runs);
    return done;
}
