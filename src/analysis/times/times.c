#include "analysis/times/timer.h"

#include <stdlib.h>

static unsigned units_of(unsigned content)
{
    return (content & CONTENT_INSTRUCTIONS ? 1U << METRIC_INSTRUCTIONS : 0) |
           (content & CONTENT_CYCLES ? 1U << METRIC_CYCLES : 0) |
           (content & CONTENT_TIME ? 1U << METRIC_TIME : 0);
}

// Without the clocks that stood still. A hart's first instruction costs a cycle even then.
static unsigned moving_units(const struct timer *timer)
{
    const struct stacks *stacks = timer->stacks;
    unsigned content = CONTENT_INSTRUCTIONS;
    for (size_t i = 0; i < stacks->harts.count; i++) {
        struct cost spent = stacks_hart(stacks, i)->spent;
        content |= (spent.cycles > 1 ? CONTENT_CYCLES : 0) | (spent.time > 0 ? CONTENT_TIME : 0);
    }
    return timer->units & units_of(content);
}

static bool choose_unit(unsigned units, enum metric *unit, struct error *error)
{
    if (units == 0 && *unit == METRIC_DEFAULT)
        return error_set(error, "the trace records neither instructions nor a clock that moves");
    if (units == 0)
        return error_set(error, "the trace records no %s; choose another --unit",
                         metric_names[*unit]);
    *unit = units & 1 << METRIC_CYCLES ? METRIC_CYCLES
            : units & 1 << METRIC_TIME ? METRIC_TIME
                                       : METRIC_INSTRUCTIONS;
    return true;
}

static struct times_name name_of(const struct timer *timer, const struct function *function)
{
    return function ? (struct times_name){function->name, code_label(timer->stacks->code, function)}
                    : (struct times_name){0};
}

// It borrows the strings and the histograms.
static struct times_row row_of(const struct timer *timer, const struct timed *timed,
                               const struct timed_unit *unit)
{
    const struct timed_start *start = &unit->longest;
    const struct function *function = timed->function;
    struct times_row row = {
        timed->kind,
        function ? name_of(timer, function) : (struct times_name){timed->name, timed->name},
        timed->cause,
        .durations = unit->durations,
        .longest = {trace_facts(timer->run->trace)->input->name, start->instruction, start->hart,
                    name_of(timer, start->function), name_of(timer, start->caller)},
        .guessed = timed->guessed,
        .unfinished = timed->unfinished,
        .longest_unfinished = unit->longest_unfinished,
        .periods = unit->periods,
        .waits = unit->waits,
    };
    if (function) {
        row.symbol = function->symbol;
        row.image = function->image ? function->image->path : NULL;
        row.address = function->start && function->image ? function->start - function->image->bias
                                                         : function->start;
        row.is_folded = function->folded;
    }
    return row;
}

static bool add_rows(const struct timer *timer, struct times *times)
{
    const struct timed *masked = timer->has_start_up ? timer->masked_later : timer->masked;
    for (size_t i = 0; i < timer->all.count; i++) {
        const struct timed *timed = timer->all.items[i];
        struct times_row row = row_of(timer, timed, &timed->by_unit[times->unit]);
        bool is_wanted = (row.durations.count || row.unfinished || row.waits.lengths.count) &&
                         (row.kind != TIMED_MASKED || (timed == masked && timer->has_seen_masks));
        if (is_wanted && !times_add_row(times, &row))
            return false;
    }
    times_sort(times);
    return true;
}

static const char *name_of_unit(const struct trace_facts *facts, enum metric unit)
{
    if (unit != METRIC_TIME)
        return metric_names[unit];
    const char *name = facts->supplies & CONTENT_CALLS ? "ns" : time_scale_unit(&facts->time_scale);
    return name ? name : "the trace's unit of time";
}

static bool has_calls(const struct stacks *stacks, struct error *error)
{
    return !stacks->calls_are_unknown ||
           error_set(error, "calls cannot be timed, since the instruction set is not known or not "
                            "decoded; give the program's ELF file");
}

struct timer *times_start(struct run *run, const struct times_options *options,
                          struct stack_view *view, struct error *error)
{
    unsigned supplies = trace_facts(run->trace)->supplies, units = units_of(supplies);
    enum metric unit = options->unit;
    units &= unit == METRIC_DEFAULT ? ~0U : 1U << unit;
    if (!run_require(run, CONTENT_INSTRUCTIONS | CONTENT_CALLS, error) ||
        !choose_unit(units, &unit, error))
        return NULL;
    struct timer *timer = malloc(sizeof *timer);
    if (!timer) {
        (void)error_no_memory(error);
        return NULL;
    }
    *timer = (struct timer){.run = run,
                            .options = *options,
                            .units = units,
                            .counts_instructions = supplies & CONTENT_INSTRUCTIONS};
    if (timer_start(timer, run, view, error))
        return timer;
    times_stop(timer);
    return NULL;
}

bool times_finish(struct timer *timer, struct times *times, struct error *error)
{
    *times = (struct times){.run_count = 1,
                            .unit = timer->options.unit,
                            .is_elapsed = timer->options.is_elapsed,
                            .nests_traps = timer->stacks->options.nests_traps,
                            .counts_instructions = timer->counts_instructions,
                            .has_harts = timer->stacks->harts.count > 1,
                            .sleeps = timer->stacks->counts.sleeps,
                            .gaps = timer->stacks->gaps};
    if (!stacks_finish(timer->stacks))
        return error_no_memory(error);
    if (!has_calls(timer->stacks, error) || !choose_unit(moving_units(timer), &times->unit, error))
        return false;
    times->unit_name = name_of_unit(trace_facts(timer->run->trace), times->unit);
    return (times_keep_string(times, &times->unit_name) && add_rows(timer, times)) ||
           error_no_memory(error);
}

void times_stop(struct timer *timer)
{
    if (timer)
        timer_free(timer);
    free(timer);
}

bool times_measure(struct run *run, const struct times_options *options, struct times *times,
                   struct error *error)
{
    struct stack_view view;
    struct timer *timer = times_start(run, options, &view, error);
    bool done = timer && run_follow(run, &view, error) && times_finish(timer, times, error);
    times_stop(timer);
    return done;
}
