#include "jit/ranking.h"

#include <stdlib.h>

static int compare_texts(struct text a, struct text b)
{
    return a.length != b.length ? COMPARE(a.length, b.length) : memcmp(a.start, b.start, a.length);
}

static int compare_lines(const struct jit_finding *a, const struct jit_finding *b)
{
    if (a->position && b->position)
        return COMPARE(a->position->line_key, b->position->line_key);
    if (a->position || b->position)
        return a->position ? -1 : 1;
    return compare_texts(a->trace->driver, b->trace->driver);
}

// Ties are broken by the order in the log.
static int by_weight(const void *left, const void *right)
{
    const struct jit_finding *a = left, *b = right;
    if (a->growing != b->growing)
        return COMPARE(b->growing, a->growing);
    if (a->count != b->count)
        return COMPARE(b->count, a->count);
    if (a->op_count != b->op_count)
        return COMPARE(b->op_count, a->op_count);
    if (a->trace != b->trace)
        return COMPARE(a->trace->index, b->trace->index);
    return COMPARE((uintptr_t)a->op, (uintptr_t)b->op);
}

static int by_line_and_weight(const void *left, const void *right)
{
    int order = compare_lines(left, right);
    return order ? order : by_weight(left, right);
}

static void add_up(struct jit_finding *sum, const struct jit_finding *finding)
{
    sum->op_count += finding->op_count;
    sum->counted |= finding->counted;
    jit_add_count(&sum->count, finding->count);
    jit_add_count(&sum->in_the_body, finding->in_the_body);
    jit_add_count(&sum->growing, finding->growing);
}

static bool mark_new_advice(struct jit_ranking *ranking)
{
    struct map lines = {0}; // by advice: the last line that has it, plus one
    bool done = true;
    for (size_t i = 0, next = 0; done && i < ranking->lines.count; i++) {
        for (size_t j = 0; done && j < ranking->lines.items[i].finding_count; j++) {
            struct jit_finding *finding = &ranking->findings.items[next++];
            uint64_t key = (uintptr_t)finding->advice.text;
            finding->brings_advice = key && map_get(&lines, key) != i + 1;
            done = !finding->brings_advice || map_put(&lines, key, i + 1);
        }
    }
    map_free(&lines);
    return done;
}

static bool rank_lines(struct jit_ranking *ranking)
{
    array_sort(&ranking->findings, by_line_and_weight);
    struct jit_ranked_line *line = NULL;
    for (size_t i = 0; i < ranking->findings.count; i++) {
        const struct jit_finding *finding = &ranking->findings.items[i];
        jit_add_count(&ranking->total, finding->count);
        if (line && compare_lines(&line->sum, finding) == 0) {
            add_up(&line->sum, finding);
            line->finding_count++;
        } else if (array_push(&ranking->lines, (struct jit_ranked_line){*finding, finding, 1})) {
            line = &ranking->lines.items[ranking->lines.count - 1];
        } else {
            return false;
        }
    }
    if (!mark_new_advice(ranking))
        return false;
    array_sort(&ranking->lines, by_weight); // a line begins with its sum
    return true;
}

bool jit_rank_guards(struct jit_ranking *ranking, const struct jit_log *log, const bool *selected,
                     struct error *error)
{
    for (size_t i = 0; i < log->traces.count; i++) {
        const struct jit_trace *bridge = log->traces.items[i], *parent = bridge->guard.trace;
        if (bridge->kind != JIT_BRIDGE || !selected[parent ? parent->index : i])
            continue;
        struct jit_finding guard = {
            // A guard that is not in the log is near where its bridge begins.
            .position = parent ? bridge->guard_position : bridge->first_position,
            .trace = bridge,
            .op = parent ? &log->items.items[bridge->guard.item] : NULL,
            .op_count = 1,
            .counted = bridge->counted,
            .count = bridge->counted ? bridge->entry_count : 0,
        };
        if (guard.op)
            guard.advice = jit_advise_on_guard(jit_op_name(log, guard.op), guard.position);
        if (!array_push(&ranking->findings, guard))
            return error_no_memory(error);
    }
    return rank_lines(ranking) || error_no_memory(error);
}

static struct text subject_of(const struct jit_item *op)
{
    struct text arguments = op->text->arguments, target = text_of("");
    if (op->role == JIT_ALLOCATION)
        return op->text->descr;
    if (op->role == JIT_CONDITIONAL_CALL)
        text_take_until(&arguments, ',', &target);
    text_take_until(&arguments, ',', &target);
    if (!text_take(&target, "ConstClass(") || !text_ends_with(target, ")"))
        return text_of("");
    return (struct text){target.start, target.length - 1};
}

// Where the steady state of a loop begins, in its opt stage: at the last label.
static size_t body_start(const struct jit_log *log, const struct jit_stage *stage)
{
    for (size_t i = stage->end; i-- > stage->first;) {
        if (log->items.items[i].role == JIT_LABEL)
            return i;
    }
    return stage->first;
}

// The log has no sizes, so a collection is taken to be that much longer than a value.
static uint64_t weigh_growth(const struct jit_finding *cost)
{
    static const uint64_t lengths[] = {
        [JIT_GROWS_WITH_VALUE] = 1, [JIT_GROWS_WITH_COLLECTION] = 100};
    uint64_t weight;
    return __builtin_mul_overflow(cost->counted ? cost->count : 1, lengths[cost->advice.growth],
                                  &weight)
               ? UINT64_MAX
               : weight;
}

static bool collect_costs(struct jit_ranking *ranking, const struct jit_log *log,
                          const struct jit_trace *trace, bool with_first_iteration)
{
    const struct jit_stage *stage = jit_stage_of(trace, JIT_OPT);
    if (!stage)
        return true;
    size_t body = jit_loop_label(trace) ? body_start(log, stage) : stage->end;
    size_t first = trace->kind == JIT_LOOP && jit_loop_label(trace) && !with_first_iteration
                       ? body
                       : stage->first;
    uint64_t runs = trace->entry_count;
    for (size_t i = stage->first; i < stage->end; runs = jit_runs_after(log, i++, runs)) {
        const struct jit_item *op = &log->items.items[i];
        if (!jit_is_cost(op) || i < first || (trace->counted && runs == 0))
            continue;
        struct jit_finding cost = {
            .position = op->text->asked_at,
            .trace = trace,
            .op = op,
            .subject = subject_of(op),
            .callee = op->role == JIT_TRACE_CALL ? jit_callee(log, trace, op) : NULL,
            .op_count = 1,
            .counted = trace->counted,
            .count = trace->counted ? runs : 0,
            .in_the_body = trace->counted && i >= body ? runs : 0,
        };
        cost.advice = jit_advise_on_cost(op, cost.subject, cost.callee);
        cost.growing = weigh_growth(&cost);
        if (!array_push(&ranking->findings, cost))
            return false;
    }
    return true;
}

static int compare_costs(const struct jit_finding *a, const struct jit_finding *b)
{
    int order = compare_lines(a, b);
    if (order)
        return order;
    if (a->op->name != b->op->name)
        return COMPARE(a->op->name, b->op->name);
    if (a->advice.growth != b->advice.growth)
        return COMPARE(a->advice.growth, b->advice.growth);
    if (a->callee != b->callee)
        return COMPARE((uintptr_t)a->callee, (uintptr_t)b->callee);
    return compare_texts(a->subject, b->subject);
}

static int by_cost_and_place(const void *left, const void *right)
{
    const struct jit_finding *a = left, *b = right;
    int order = compare_costs(a, b);
    return order ? order : COMPARE(a->op, b->op);
}

static void merge_equal_costs(struct jit_ranking *ranking)
{
    array_sort(&ranking->findings, by_cost_and_place);
    struct jit_finding *costs = ranking->findings.items;
    size_t kept = 0;
    for (size_t i = 0; i < ranking->findings.count; i++) {
        if (kept > 0 && compare_costs(&costs[kept - 1], &costs[i]) == 0 &&
            (!ranking->by_trace || costs[kept - 1].trace == costs[i].trace))
            add_up(&costs[kept - 1], &costs[i]);
        else
            costs[kept++] = costs[i];
    }
    ranking->findings.count = kept;
}

bool jit_rank_costs(struct jit_ranking *ranking, const struct jit_log *log, const bool *selected,
                    struct error *error)
{
    bool *repeats_first_iteration = calloc(log->traces.count + 1, sizeof(bool));
    bool done = repeats_first_iteration != NULL;
    for (size_t i = 0; done && i < log->traces.count; i++) {
        const struct jit_reference *jump = &log->traces.items[i]->jump;
        const struct jit_trace *loop = jump->trace;
        if (loop && jump->item != loop->labels.items[loop->labels.count - 1].place.item)
            repeats_first_iteration[loop->index] = true;
    }
    for (size_t i = 0; done && i < log->traces.count; i++) {
        const struct jit_trace *trace = log->traces.items[i];
        if (selected[i] && jit_is_compiled(trace))
            done = collect_costs(ranking, log, trace, repeats_first_iteration[i]);
    }
    free(repeats_first_iteration);
    merge_equal_costs(ranking);
    return (done && rank_lines(ranking)) || error_no_memory(error);
}

void jit_ranking_free(struct jit_ranking *ranking)
{
    free(ranking->lines.items);
    free(ranking->findings.items);
}
