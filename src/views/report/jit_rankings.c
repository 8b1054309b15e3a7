// The page for a JIT log: the lines of `jit --show guards` and `--show costs`.
#include "jit/ranking.h"
#include "views/jit/info.h"
#include "views/jit/phrases.h"
#include "views/report/jit_page.h"

// A bridge knows its guard in the assembled stage, and the page shows another. 0 if that lacks it.
static size_t find_guard(const struct jit_log *log, const struct jit_trace *bridge)
{
    const struct jit_stage *stage = jit_page_stage(bridge->guard.trace);
    for (size_t i = stage ? stage->first : 0; stage && i < stage->end; i++) {
        const struct jit_item *op = &log->items.items[i];
        if (op->role == JIT_GUARD && op->descr == bridge->guard.descr)
            return i;
    }
    return 0;
}

static void describe_guard(struct jit_page *page, const struct jit_finding *guard)
{
    struct json *json = &page->page.json;
    jit_add_guard(&page->page.scratch, page->log, guard);
    page_add_scratch(&page->page, "what");
    jit_add_trace_index(json, "trace", guard->trace->guard.trace);
    json_unsigned(json, "op", guard->op ? find_guard(page->log, guard->trace) : 0);
    jit_add_trace_index(json, "target", guard->trace);
}

// A call of compiled code gets a link in place of the callee's title.
static void describe_cost(struct jit_page *page, const struct jit_finding *cost)
{
    struct json *json = &page->page.json;
    struct jit_finding worded = *cost;
    if (cost->callee) {
        worded.callee = NULL;
        worded.subject = text_of("compiled code");
    }
    jit_add_cost(&page->page.scratch, page->log, &worded);
    page_add_scratch(&page->page, "what");
    jit_add_trace_index(json, "trace", cost->trace);
    json_unsigned(json, "op", (size_t)(cost->op - page->log->items.items));
    jit_add_trace_index(json, "target", cost->callee);
}

static void add_finding(struct jit_page *page, const struct jit_finding *finding)
{
    struct json *json = &page->page.json;
    json_open_object(json, NULL);
    (finding->op && jit_is_cost(finding->op) ? describe_cost : describe_guard)(page, finding);
    json_string(json, "advice", finding->brings_advice ? finding->advice.text : "");
    json_bool(json, "grows", finding->growing > 0);
    json_unsigned_or_null(json, "count", finding->counted, finding->count);
    json_unsigned_or_null(json, "inLoopBody", finding->counted, finding->in_the_body);
    json_close_object(json);
}

static void add_line(struct jit_page *page, const struct jit_ranked_line *line, uint64_t total)
{
    struct json *json = &page->page.json;
    const struct jit_finding *sum = &line->sum;
    json_open_object(json, NULL);
    jit_page_add_position(json, "position", sum->position);
    json_unsigned_or_null(json, "count", sum->counted, sum->count);
    if (sum->counted && total > 0)
        page_add_share(&page->page, "share", sum->count, total);
    json_unsigned_or_null(json, "inLoopBody", sum->counted, sum->in_the_body);
    json_text(json, "driver", sum->trace->driver);
    json_open_array(json, "findings");
    for (size_t i = 0; i < line->finding_count; i++)
        add_finding(page, &line->findings[i]);
    json_close_array(json);
    json_close_object(json);
}

static bool add_ranking(struct jit_page *page, const char *key, typeof(jit_rank_guards) *rank)
{
    struct json *json = &page->page.json;
    struct jit_ranking ranking = {.by_trace = true};
    bool done = rank(&ranking, page->log, page->all, page->page.error);
    json_open_object(json, key);
    json_unsigned(json, "total", ranking.total);
    json_open_array(json, "lines");
    for (size_t i = 0; done && i < ranking.lines.count; i++) {
        add_line(page, &ranking.lines.items[i], ranking.total);
        done = page_drain(&page->page);
    }
    json_close_array(json);
    json_close_object(json);
    jit_ranking_free(&ranking);
    return done;
}

bool jit_page_add_rankings(struct jit_page *page)
{
    return add_ranking(page, "guards", jit_rank_guards) &&
           add_ranking(page, "costs", jit_rank_costs);
}
