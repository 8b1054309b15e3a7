#include "jit/steps.h"

struct jit_steps jit_steps_of(const struct jit_log *log, const struct jit_trace *trace,
                              const struct jit_stage *stage)
{
    // The guards of the noopt stage have no descrs, so nothing says how often they failed.
    struct jit_step step = {.counted = trace->counted && stage->kind != JIT_NOOPT};
    return (struct jit_steps){log, stage->first, stage->end, trace->entry_count, false, step};
}

static bool on_one_line(const struct jit_position *a, const struct jit_position *b)
{
    return a && b ? a->line_key == b->line_key : a == b;
}

const struct jit_step *jit_steps_next(struct jit_steps *steps)
{
    if (steps->next == steps->end)
        return NULL;
    const struct jit_item *items = steps->log->items.items;
    struct jit_step *step = &steps->step;
    const struct jit_position *position = items[steps->next].position;
    // A label changes the count, so what follows it starts afresh.
    step->starts_line = !steps->started || !on_one_line(step->position, position) ||
                        items[steps->next - 1].role == JIT_LABEL;
    step->position = position;
    step->runs = steps->runs;
    steps->started = true;

    steps->next += items[steps->next].role == JIT_MERGE_POINT;
    step->first = steps->next;
    while (steps->next < steps->end && items[steps->next].role != JIT_MERGE_POINT &&
           items[steps->next].position == position) {
        steps->runs = jit_runs_after(steps->log, steps->next, steps->runs);
        if (items[steps->next++].role == JIT_LABEL)
            break;
    }
    step->end = steps->next;
    return step;
}
