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

static int compare_rows(const void *first, const void *second)
{
    const struct times_row *a = first, *b = second;
    int order = COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(b->durations.max, a->durations.max);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : COMPARE(a->longest.instruction, b->longest.instruction);
}

static bool add_rows(const struct timer *timer, struct times *times)
{
    const struct timed *masked = timer->has_start_up ? timer->masked_later : timer->masked;
    for (size_t i = 0; i < timer->all.count; i++) {
        const struct timed *timed = timer->all.items[i];
        const struct timed_unit *unit = &timed->by_unit[times->unit];
        struct times_row row = timed->row;
        row.longest = unit->longest;
        row.longest_unfinished = unit->longest_unfinished;
        if (!histogram_spread(&unit->durations, &row.durations) ||
            !histogram_spread(&unit->periods, &row.periods) ||
            !histogram_spread(&unit->waits, &row.waits))
            return false;
        bool is_wanted = (row.durations.count || row.unfinished || row.waits.count) &&
                         (row.kind != TIMED_MASKED || (timed == masked && timer->has_seen_masks));
        if (is_wanted && !array_push(&times->rows, row))
            return false;
    }
    array_sort(&times->rows, compare_rows);
    return true;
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
    *timer = (struct timer){.options = *options,
                            .units = units,
                            .counts_instructions = supplies & CONTENT_INSTRUCTIONS};
    if (timer_start(timer, run, view, error))
        return timer;
    times_stop(timer);
    return NULL;
}

bool times_finish(struct timer *timer, struct times *times, struct error *error)
{
    *times = (struct times){.unit = timer->options.unit,
                            .is_elapsed = timer->options.is_elapsed,
                            .sleeps = timer->stacks->counts.sleeps};
    return (stacks_finish(timer->stacks) || error_no_memory(error)) &&
           has_calls(timer->stacks, error) &&
           choose_unit(moving_units(timer), &times->unit, error) &&
           (add_rows(timer, times) || error_no_memory(error));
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
    *times = (struct times){0};
    struct timer *timer = times_start(run, options, &view, error);
    bool done = timer && run_follow(run, &view, error) && times_finish(timer, times, error);
    times_stop(timer);
    return done;
}

bool times_row_has_name(const struct times_row *row, struct code *code, const char *name)
{
    if (strcmp(row->name, name) == 0 || (row->cause && strcmp(row->cause, name) == 0))
        return true;
    return row->function && (function_has_name(row->function, name) ||
                             strcmp(code_label(code, row->function), name) == 0);
}
