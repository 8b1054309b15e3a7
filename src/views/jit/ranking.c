#include "views/jit/phrases.h"

enum {
    SHARE_WIDTH = 8,
    ADVICE_INDENT = 6,
};

bool jit_view_rank(const struct jit_view *view, struct jit_ranking *ranking, struct error *error)
{
    return view->show == JIT_SHOW_GUARDS
               ? jit_rank_guards(ranking, view->log, view->selected, error)
               : jit_rank_costs(ranking, view->log, view->selected, error);
}

static void add_guard(struct buffer *buffer, const struct jit_log *log,
                      const struct jit_finding *guard)
{
    jit_add_guard(buffer, log, guard);
    if (guard->op) {
        buffer_add(buffer, " in ");
        jit_add_trace_name(buffer, guard->trace->guard.trace);
    }
    buffer_add(buffer, ", to ");
    jit_add_trace_name(buffer, guard->trace);
}

// The share is left blank without a total.
static void add_columns(const struct jit_view *view, const struct jit_finding *finding,
                        uint64_t total)
{
    struct buffer *buffer = &view->output->buffer;
    jit_add_count_column(buffer, finding->counted, finding->count);
    if (total > 0 && finding->counted)
        buffer_printf(buffer, "%*.1f%%", SHARE_WIDTH - 1,
                      100.0 * (double)finding->count / (double)total);
    else
        buffer_add_repeated(buffer, ' ', SHARE_WIDTH);
    if (view->show == JIT_SHOW_COSTS)
        jit_add_count_column(buffer, finding->counted, finding->in_the_body);
    buffer_add_styled(buffer, STYLE_ALERT, text_of(finding->growing ? " *" : ""));
    buffer_add(buffer, view->show != JIT_SHOW_COSTS ? "  " : finding->growing ? " " : "   ");
}

static void add_advice(const struct jit_view *view, const char *advice)
{
    struct buffer *buffer = &view->output->buffer;
    size_t columns = JIT_COUNT_WIDTH + SHARE_WIDTH;
    if (view->show == JIT_SHOW_COSTS)
        columns += JIT_COUNT_WIDTH + 1;
    buffer_add_repeated(buffer, ' ', columns + ADVICE_INDENT);
    buffer_printf(buffer, "advice: %s\n", advice);
}

static bool add_line(const struct jit_view *view, const struct jit_ranked_line *line,
                     uint64_t total, struct error *error)
{
    struct buffer *buffer = &view->output->buffer;
    add_columns(view, &line->sum, total);
    jit_add_place(buffer, line->sum.position, line->sum.trace);
    if (!jit_end_with_source(view, line->sum.position, error))
        return false;
    for (size_t i = 0; i < line->finding_count; i++) {
        add_columns(view, &line->findings[i], 0);
        buffer_add(buffer, "  ");
        if (view->show == JIT_SHOW_GUARDS)
            add_guard(buffer, view->log, &line->findings[i]);
        else
            jit_add_cost(buffer, view->log, &line->findings[i]);
        buffer_add_char(buffer, '\n');
        if (line->findings[i].brings_advice)
            add_advice(view, line->findings[i].advice.text);
    }
    return output_drain(view->output, error);
}

static const char *heading_of(const struct jit_view *view, const struct jit_ranking *ranking)
{
    if (view->show == JIT_SHOW_GUARDS)
        return ranking->lines.count ? "    failures   share  line and guards"
                                    : "No guard failed often enough to get a bridge.";
    return ranking->lines.count ? "        runs   share   loop body   line, calls and allocations"
                                : "No call or allocation is left in the code that ran.";
}

bool jit_show_ranking(const struct jit_view *view, struct error *error)
{
    struct buffer *buffer = &view->output->buffer;
    struct jit_ranking ranking = {0};
    bool done = jit_view_rank(view, &ranking, error);
    if (done) {
        jit_add_caveats(buffer, view->log);
        jit_add_heading(buffer, heading_of(view, &ranking));
        size_t rows = jit_view_rows(view, ranking.lines.count);
        for (size_t i = 0; done && i < rows; i++) {
            buffer_add_repeated(buffer, '\n', i > 0);
            done = add_line(view, &ranking.lines.items[i], ranking.total, error);
        }
        jit_add_omitted(buffer, ranking.lines.count - rows);
        if (view->show == JIT_SHOW_COSTS && rows > 0)
            buffer_add(buffer, "\nShares are of runs, not of time: the log has no times.\n");
        if (rows > 0 && ranking.lines.items[0].sum.growing)
            buffer_add(buffer,
                       "* The cost of each run grows with the data, so these come first.\n");
    }
    jit_ranking_free(&ranking);
    return done;
}
