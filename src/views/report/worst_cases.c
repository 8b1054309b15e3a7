#include "views/report/worst_cases.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    // Each part costs about as much as the profile. So a run that has not switched tasks within
    // this many instructions goes on without them, even if it makes a few system calls.
    SHORT_RUN = 1000000,
    MOST_FAULTS = 10, // as `crash` shows by default
};

static void keep_warning(void *context, const char *kind, const char *message)
{
    (void)kind;
    buffer_printf(&((struct worst_case *)context)->notes, "%s\n", message);
}

static bool has_instructions(const struct run *run)
{
    return trace_facts(run->trace)->supplies & CONTENT_INSTRUCTIONS;
}

static bool start_times(void *context, struct run *run, struct stack_view *view,
                        struct error *error)
{
    struct worst_case *part = context;
    bool has_calls = trace_facts(run->trace)->supplies & CONTENT_CALLS;
    run->warner = (struct warner){keep_warning, part};
    if (!has_instructions(run) && !(has_calls && part->all->is_forced))
        return true;
    part->all->timer =
        times_start(run, &(struct times_options){.unit = METRIC_DEFAULT}, view, error);
    return part->all->timer != NULL;
}

static bool start_stacks(void *context, struct run *run, struct stack_view *view,
                         struct error *error)
{
    struct worst_case *part = context;
    run->warner = (struct warner){keep_warning, part};
    if (has_instructions(run) && stack_peaks_are_possible(run))
        return stack_peaks_start(&part->all->peaks, run, view, error);
    buffer_add(&part->notes,
               "They need the program's ELF file, and a trace that shows the stack pointer\n");
    return true;
}

static bool start_faults(void *context, struct run *run, struct stack_view *view,
                         struct error *error)
{
    struct worst_case *part = context;
    struct worst_cases *worst = part->all;
    run->warner = (struct warner){keep_warning, part};
    return !has_instructions(run) ||
           (worst->crash_watcher = crashes_start(run, MOST_FAULTS, &worst->crashes, view, error));
}

static bool show_times(struct worst_cases *worst, struct run *run, struct output *output,
                       struct error *error)
{
    struct times times = {0};
    worst->nests_traps = run->stack_options.nests_traps;
    bool done = times_finish(worst->timer, &times, error) &&
                times_show(&times, TABLE_JSON, 0, output, error);
    times_free(&times);
    return done;
}

static bool show_stacks(struct worst_cases *worst, struct run *run, struct output *output,
                        struct error *error)
{
    bool keeps_budgets;
    return stack_peaks_close(&worst->peaks, error) &&
           mem_show_peaks(run, &worst->peaks, &(struct mem_stacks){TABLE_TEXT}, output,
                          &keeps_budgets, error);
}

static bool show_faults(struct worst_cases *worst, struct run *run, struct output *output,
                        struct error *error)
{
    if (!crashes_finish(worst->crash_watcher, error))
        return false;
    worst->has_faults = worst->crashes.faults + worst->crashes.resets > 0;
    return crash_show_text(&worst->crashes, run, worst->sources, output, error);
}

static bool take_output(struct output *output, struct buffer *text, struct error *error)
{
    if (!output_flush(output, error))
        return false;
    size_t size = output->position;
    char *room = buffer_reserve(text, size + 1);
    if (!room)
        return error_no_memory(error);
    if (pread(output->descriptor, room, size, 0) != (ssize_t)size)
        return error_system(error, output->name);
    text->length += size;
    return true;
}

// Where the command would refuse the trace, the page gives its reason, and still has the rest.
static bool finish_part(void *context, struct run *run, struct error *error)
{
    static typeof(show_times) *const shows[] = {show_times, show_stacks, show_faults};
    struct worst_case *part = context;
    struct output output = {.name = "a part of the report",
                            .descriptor = memfd_create("report", MFD_CLOEXEC)};
    struct error refusal = {0};
    bool done = output.descriptor >= 0 || error_system(error, output.name);
    if (done && shows[part - part->all->parts](part->all, run, &output, &refusal))
        done = take_output(&output, &part->output, error);
    else if (done)
        buffer_printf(&part->notes, "%s\n", refusal.message);
    output_close(&output);
    part->all->have_ended = true;
    return done && ((!refusal.is_no_memory && !part->notes.failed) || error_no_memory(error));
}

static bool may_be_shown(const struct stacks *stacks)
{
    return stacks->counts.switches > 0 || timeline_count_instructions(stacks) <= SHORT_RUN;
}

const struct companions *worst_cases_companions(struct worst_cases *worst)
{
    static typeof(start_times) *const starts[] = {start_times, start_stacks, start_faults};
    for (size_t i = 0; i < WORST_CASE_PARTS; i++) {
        worst->parts[i].all = worst;
        worst->companions[i] = (struct companion){&worst->parts[i], starts[i], finish_part};
    }
    worst->list = (struct companions){worst->companions, WORST_CASE_PARTS,
                                      worst->is_forced ? NULL : may_be_shown};
    return &worst->list;
}

// The companions are dropped between two batches. This is decided by the instruction instead, so
// that the page does not depend on where blocks end.
bool worst_cases_are_shown(const struct worst_cases *worst, const struct profile *profile,
                           const struct timeline *timeline)
{
    const struct stack_counts *counts = &profile->counts;
    return worst->have_ended && (worst->is_forced || ((counts->switches > 0 || counts->traps > 0) &&
                                                      timeline->before_first_switch <= SHORT_RUN));
}

void worst_cases_free(struct worst_cases *worst)
{
    for (size_t i = 0; i < WORST_CASE_PARTS; i++) {
        buffer_free(&worst->parts[i].output);
        buffer_free(&worst->parts[i].notes);
    }
    times_stop(worst->timer);
    stack_peaks_free(&worst->peaks);
    crashes_stop(worst->crash_watcher);
    free(worst->crashes.events.items);
}
