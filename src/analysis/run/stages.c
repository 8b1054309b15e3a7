// Takes each batch through the stages that run.h lists.
#include "analysis/run/stages.h"

#include "analysis/run/companions.h"

// One reading of a trace.
struct pass {
    struct stages stages;
    struct company company;
};

static bool select_and_follow(struct stages *stages, struct batch *batch, struct error *error)
{
    struct run *run = stages->run;
    struct region *region = run->region;
    if (region && stages->has_ranges && !region_split_ranges(region, batch, error))
        return false;
    if (region && !region_gate(region)) {
        if (!region_mark(region, batch->events.items, &batch->events.count, error))
            return false;
        batch->is_last |= region_is_over(region);
    }
    return !run->stacks || follower_take(&stages->follower, batch, error);
}

bool stages_take(struct stages *stages, struct batch *batch, struct error *error)
{
    const struct view *view = stages->view;
    struct run *run = stages->run;
    if (stages->order && !program_order_apply(stages->order, batch))
        return error_no_memory(error);
    if (!select_and_follow(stages, batch, error))
        return false;
    batch->is_last |= run->region && region_is_over(run->region);
    return !view->consume || view->consume(view->context, batch, error);
}

bool stages_keep_order(struct stages *stages, enum program_order_clocks clocks, struct error *error)
{
    const struct trace_facts *facts = trace_facts(stages->run->trace);
    unsigned needs = stages->view->needs | stages->stack_view->needs;
    return !program_order_is_needed(facts) ||
           (stages->order = program_order_create(facts, stages->run->program, needs, clocks)) ||
           error_no_memory(error);
}

unsigned stages_needs(const struct stages *stages)
{
    const struct run *run = stages->run;
    unsigned needs = stages->view->needs | stages->stack_view->needs |
                     (run->stacks ? stacks_needs(&run->stack_options) : 0) |
                     (run->stacks && run->stacks->takes_arguments ? CONTENT_REGISTERS : 0) |
                     (run->region ? region_needs(run->region) : 0);
    // The engine uses up the ranges that it cuts, so only a view that follows it can have them.
    if (stages->order || (run->region && !region_takes_ranges(run->region)) ||
        (run->stacks && !(stages->stack_view->needs & CONTENT_RANGES)))
        needs &= ~(unsigned)CONTENT_RANGES;
    return needs;
}

void stages_start(struct stages *stages, unsigned needs)
{
    stages->has_ranges = needs & trace_facts(stages->run->trace)->supplies & CONTENT_RANGES;
    stages->follower = (struct follower){stages->run,
                                         stages->stack_view,
                                         {needs & CONTENT_TEXT, stages->view->format},
                                         stages->view->consume || stages->view->format};
}

void stages_free(struct stages *stages)
{
    held_events_free(&stages->follower.held);
    program_order_free(stages->order);
}

static bool consume(void *context, struct batch *batch, struct error *error)
{
    struct pass *pass = context;
    return run_images_consume(&pass->stages.run->images, batch, error) &&
           company_take(&pass->company, batch, error) && stages_take(&pass->stages, batch, error);
}

static void format(const void *context, struct batch *batch)
{
    const struct view *view = ((const struct pass *)context)->stages.view;
    if (view->format)
        view->format(view->context, batch);
}

static bool read_in_stages(struct stages *stages, struct error *error)
{
    struct run *run = stages->run;
    struct pass pass = {*stages};
    struct view whole = {run_images_adjust_needs(&run->images, stages_needs(stages)), &pass,
                         consume, format, stages->view->output};
    stages_start(&pass.stages, whole.needs);
    bool done = company_start(&pass.company, run, &whole.needs, error) &&
                trace_read(run->trace, &whole, error) && run_images_check(&run->images, error) &&
                company_finish(&pass.company, error);
    company_free(&pass.company);
    stages_free(&pass.stages);
    if (!done)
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
    return stages_keep_order(stages, clocks, error) && read_in_stages(stages, error);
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
