#include "analysis/run/companions.h"

#include "analysis/run/stages.h"

#include <stdlib.h>

struct companion_run {
    const struct companion *companion;
    struct run run; // its trace and program are borrowed
    struct stack_view view;
    struct stages stages;
    struct batch batch;
    struct range_expansion expansion;
    bool has_ended;
};

static bool start_one(struct companion_run *own, const struct run *leader, unsigned *needs,
                      struct error *error)
{
    static const struct view no_view;
    struct run *run = &own->run;
    *run = (struct run){leader->trace, leader->program, .elf_match = leader->elf_match,
                        .stack_options = leader->stack_options, .warner = leader->warner};
    if (leader->region &&
        !(run->region = region_create(&leader->options.region, run->trace, run->program, error)))
        return false;
    if (!own->companion->start(own->companion->context, run, &own->view, error))
        return false;
    own->has_ended = !run->stacks;
    if (own->has_ended)
        return true;
    own->stages = (struct stages){run, &no_view, &own->view};
    if (!stages_keep_order(&own->stages, CLOCKS_KEEP_COSTS, error))
        return false;
    unsigned wanted = stages_needs(&own->stages), others = ~(unsigned)CONTENT_RANGES;
    stages_start(&own->stages, wanted & (*needs | others));
    *needs |= wanted & others;
    return true;
}

bool company_start(struct company *company, const struct run *leader, unsigned *needs,
                   struct error *error)
{
    const struct companions *list = leader->options.companions;
    *company = (struct company){leader};
    if (!list || list->count == 0)
        return true;
    if (!(company->runs = calloc(list->count, sizeof *company->runs)))
        return error_no_memory(error);
    while (company->count < list->count) {
        struct companion_run *own = &company->runs[company->count];
        own->companion = &list->items[company->count++];
        if (!start_one(own, leader, needs, error))
            return false;
    }
    return true;
}

// The stages change events, so each companion has a copy. Their text stays in the leader's batch.
static bool take_copy(struct companion_run *own, struct events events, bool is_last,
                      struct error *error)
{
    struct batch *batch = &own->batch;
    batch_reset(batch);
    if (!array_reserve(&batch->events, events.count + 1))
        return error_no_memory(error);
    if (events.count > 0)
        memcpy(batch->events.items, events.items, events.count * sizeof *events.items);
    batch->events.count = events.count;
    if (!own->stages.has_ranges && (trace_facts(own->run.trace)->supplies & CONTENT_RANGES))
        range_expansion_start(&own->expansion, batch);
    do {
        range_expansion_fill(&own->expansion, batch);
        batch->is_last = is_last && !range_expansion_has_more(&own->expansion);
        if (batch->out_of_memory)
            return error_no_memory(error);
        if (!stages_take(&own->stages, batch, error))
            return false;
        own->has_ended = batch->is_last;
        batch->events.count = 0;
    } while (!own->has_ended && range_expansion_has_more(&own->expansion));
    return true;
}

static bool take_events(struct company *company, struct events events, bool is_last,
                        struct error *error)
{
    for (size_t i = 0; i < company->count; i++) {
        if (!company->runs[i].has_ended && !take_copy(&company->runs[i], events, is_last, error))
            return false;
    }
    return true;
}

bool company_take(struct company *company, const struct batch *batch, struct error *error)
{
    if (company->count == 0)
        return true;
    const struct run *leader = company->leader;
    const struct companions *list = leader->options.companions;
    if (!list->are_wanted || !leader->stacks || list->are_wanted(leader->stacks))
        return take_events(company, batch->events, batch->is_last, error);
    company_free(company);
    return true;
}

bool company_finish(struct company *company, struct error *error)
{
    // The leader's region may have ended the reading.
    if (!take_events(company, (struct events){0}, true, error))
        return false;
    for (size_t i = 0; i < company->count; i++) {
        struct companion_run *own = &company->runs[i];
        if (own->run.stacks && !own->companion->finish(own->companion->context, &own->run, error))
            return false;
    }
    return true;
}

void company_free(struct company *company)
{
    for (size_t i = 0; i < company->count; i++) {
        struct companion_run *own = &company->runs[i];
        stages_free(&own->stages);
        range_expansion_free(&own->expansion);
        batch_free(&own->batch);
        own->run.trace = NULL;
        run_close(&own->run);
    }
    free(company->runs);
    *company = (struct company){0};
}
