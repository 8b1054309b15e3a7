// Takes each batch through the stages that run.h lists.
#include "analysis/run/run.h"
#include "trace/program_order.h"

struct stages {
    struct run *run;
    const struct view *view;
    const struct stack_view *stack_view;
    struct program_order *order; // NULL if the events keep the trace's order
};

static bool feed(const struct stages *stages, const struct event *event, struct error *error)
{
    const struct stack_view *view = stages->stack_view;
    if (!stacks_feed(stages->run->stacks, event))
        return stacks_fail(stages->run->stacks, error);
    return !view->fed || view->fed(view->context, event, error);
}

static bool feed_range(const struct stages *stages, struct event rest, struct error *error)
{
    for (struct event step; rest.count > 0;) {
        if (!stacks_cut_range(stages->run->stacks, &rest, &step))
            return error_no_memory(error);
        if (!feed(stages, &step, error))
            return false;
    }
    return true;
}

// Gives the events to the engine and the view. Their IS_OUTSIDE is already known.
static bool follow_events(const struct stages *stages, const struct event *event,
                          const struct event *end, struct error *error)
{
    struct stacks *stacks = stages->run->stacks;
    const struct stack_view view = *stages->stack_view;
    for (; event < end; event++) {
        if (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE) {
            if (view.effects_ended)
                view.effects_ended(view.context);
            if (view.follow && !(event = view.follow(view.context, event, end)))
                return error_no_memory(error);
            while (!view.follow && event < end &&
                   (stacks_follow_range(stacks, event) || stacks_follow(stacks, event)))
                event++;
            if (event == end)
                break;
        }
        if (!(event->kind == EVENT_RANGE ? feed_range(stages, *event, error)
                                         : feed(stages, event, error)))
            return false;
    }
    return true;
}

static bool follow_through_gate(const struct stages *stages, struct event *step,
                                struct error *error)
{
    const struct stack_view *view = stages->stack_view;
    if (view->effects_ended && step->kind == EVENT_INSTRUCTION)
        view->effects_ended(view->context);
    if (!stacks_feed_through_gate(stages->run->stacks, step))
        return stacks_fail(stages->run->stacks, error);
    return !view->fed || view->fed(view->context, step, error);
}

// The region and the engine take turns: the region marks the events that leave the stacks as they
// are, and is asked about each other step while the engine takes it.
static bool follow_gated(const struct stages *stages, struct events *events, struct error *error)
{
    struct run *run = stages->run;
    size_t done = 0;
    while (done < events->count && !region_is_over(run->region)) {
        struct event *next = &events->items[done];
        size_t count = stacks_count_plain(run->stacks, next, events->count - done);
        if (count == 0 && event_is_step(next)) {
            if (!follow_through_gate(stages, next, error))
                return false;
            done++;
            continue;
        }
        count += count == 0; // a trap, a gap or a restart
        if (!region_mark(run->region, next, &count, error) ||
            !follow_events(stages, next, next + count, error))
            return false;
        done += count;
    }
    events->count = done;
    return true;
}

static bool select_and_follow(const struct stages *stages, struct events *events,
                              struct error *error)
{
    struct run *run = stages->run;
    if (run->region && region_gate(run->region))
        return follow_gated(stages, events, error);
    if (run->region && !region_mark(run->region, events->items, &events->count, error))
        return false;
    return !run->stacks || events->count == 0 ||
           follow_events(stages, events->items, events->items + events->count, error);
}

static bool consume(void *context, struct batch *batch, struct error *error)
{
    const struct stages *stages = context;
    const struct view *view = stages->view;
    struct run *run = stages->run;
    if (run->elf_match && !elf_match_consume(run->elf_match, batch, error))
        return false;
    if (stages->order && !program_order_apply(stages->order, batch))
        return error_no_memory(error);
    if (!select_and_follow(stages, &batch->events, error))
        return false;
    batch->is_last |= run->region && region_is_over(run->region);
    return !view->consume || view->consume(view->context, batch, error);
}

static void format(const void *context, struct batch *batch)
{
    const struct view *view = ((const struct stages *)context)->view;
    if (view->format)
        view->format(view->context, batch);
}

static bool read_in_stages(struct stages *stages, struct error *error)
{
    struct run *run = stages->run;
    struct view whole = {
        .needs = stages->view->needs | stages->stack_view->needs |
                 (run->elf_match ? ELF_MATCH_NEEDS : 0) |
                 (run->stacks ? stacks_needs(&run->stack_options) : 0) |
                 (run->region ? region_needs(run->region) : 0),
        .context = stages,
        .consume = consume,
        .format = format,
        .output = stages->view->output,
    };
    if (run->region || stages->order)
        whole.needs &= ~(unsigned)CONTENT_RANGES;
    if (!trace_read(run->trace, &whole, error))
        return false;
    // An ELF file of another program has a warning of its own, which explains the guesses.
    if (run->stacks &&
        !(run->elf_match && elf_match_verdict(run->elf_match) == ELF_MATCH_ELSEWHERE))
        stacks_warn(run->stacks, trace_facts(run->trace)->input->name, &run->warner);
    return true;
}

static bool read_in_program_order(struct stages *stages, enum program_order_clocks clocks,
                                  struct error *error)
{
    const struct trace_facts *facts = trace_facts(stages->run->trace);
    unsigned needs = stages->view->needs | stages->stack_view->needs;
    if (program_order_is_needed(facts) &&
        !(stages->order = program_order_create(facts, stages->run->program, needs, clocks)))
        return error_no_memory(error);
    bool done = read_in_stages(stages, error);
    program_order_free(stages->order);
    return done;
}

static bool start_stacks_for_region(struct run *run, struct error *error)
{
    return !run->region || !region_gate(run->region) || run->stacks ||
           run_start_stacks(run, NULL, error);
}

bool run_read(struct run *run, const struct view *view, struct error *error)
{
    return start_stacks_for_region(run, error) &&
           read_in_stages(&(struct stages){run, view, &(struct stack_view){0}}, error);
}

bool run_read_in_order(struct run *run, const struct view *view, struct error *error)
{
    return start_stacks_for_region(run, error) &&
           read_in_program_order(&(struct stages){run, view, &(struct stack_view){0}},
                                 CLOCKS_AS_LOGGED, error);
}

bool run_follow(struct run *run, const struct stack_view *view, struct error *error)
{
    return read_in_program_order(&(struct stages){run, &(struct view){0}, view}, CLOCKS_KEEP_COSTS,
                                 error);
}
