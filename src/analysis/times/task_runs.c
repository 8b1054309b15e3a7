// The runs of a task, the periods between them, and its waits after being preempted.
#include "analysis/times/timer.h"

#include <strings.h>

// FreeRTOS has "IDLE" or "IDLE0", and Zephyr "idle" or "idle 00".
static bool is_idle(const char *name)
{
    return strncasecmp(name, "idle", 4) == 0 && name[4 + strspn(name + 4, "0123456789 #")] == '\0';
}

static struct timed *timed_of(struct timer *timer, struct timed_task *record)
{
    if (!record->timed)
        record->timed = timed_create(timer, (struct timed){TIMED_TASK, record->task->name});
    return record->timed;
}

// Each hart counts its own instructions, so those of two cannot be compared.
static bool time_between(const struct timer *timer, const struct task_moment *from,
                         const struct task_moment *to, struct cost *passed)
{
    struct cost start = from->clocks;
    if (from->hart != to->hart) {
        if (timer->units & 1 << METRIC_INSTRUCTIONS)
            return false;
        start.instructions = to->clocks.instructions;
    }
    return clocks_between(start, to->clocks, passed);
}

static bool length_of_run(const struct timer *timer, const struct timed_task *record,
                          struct cost *length)
{
    *length = cost_less(record->stop.spent, record->wake.spent);
    return record->is_running && !is_idle(record->task->name) &&
           (!timer->options.is_elapsed ||
            time_between(timer, &record->wake, &record->stop, length));
}

void task_runs_stop(const struct timer *timer, struct timed_task *record, bool has_yielded)
{
    if (record->is_stopped)
        return;
    const struct task *task = record->task;
    record->is_stopped = true;
    record->has_yielded = has_yielded;
    record->was_away = false;
    record->stop = (struct task_moment){hart_clocks(task->hart), task_spent(task), task->hart,
                                        timer->stacks->counts.sleeps};
}

void task_runs_hand_over(const struct task *task)
{
    struct timed_hart *hart = task->hart->tag;
    hart->handover = hart_clocks(task->hart);
}

bool task_runs_leave(struct timer *timer, struct timed_task *record)
{
    record->was_away = true;
    if (!record->has_yielded)
        return true;
    struct cost length;
    bool is_known = length_of_run(timer, record, &length);
    record->is_running = false;
    if (!is_known)
        return true;
    const struct task_moment *wake = &record->wake;
    struct timed_start start = {timer->counts_instructions ? wake->clocks.instructions + 1 : 0,
                                wake->hart->id};
    return timed_of(timer, record) && timed_add(timer, record->timed, length, &start);
}

// Adds the time from `since` to `now` to the task's periods, or to its waits.
static bool add_interval(struct timer *timer, struct timed_task *record,
                         const struct task_moment *since, const struct task_moment *now)
{
    struct cost passed;
    if (is_idle(record->task->name) || !time_between(timer, since, now, &passed))
        return true;
    if (!timed_of(timer, record))
        return false;
    for (enum metric unit = 0; unit <= METRIC_TIME; unit++) {
        struct timed_unit *figures = &record->timed->by_unit[unit];
        struct intervals *intervals = record->has_yielded ? &figures->periods : &figures->waits;
        intervals->are_unknown |= unit == METRIC_INSTRUCTIONS && now->sleeps != since->sleeps;
        if ((timer->units & 1U << unit) &&
            !histogram_add(&intervals->lengths, metric_figure(unit, passed, 0)))
            return false;
    }
    return true;
}

bool task_runs_step(struct timer *timer, struct timed_task *record)
{
    bool is_back = record->is_stopped && record->was_away, was_inside = record->is_inside;
    record->is_stopped = false;
    record->is_inside = !timer->stacks->is_outside;
    if (!record->is_inside)
        record->has_woken = record->is_running = false;
    if (!is_back || !record->is_inside)
        return true;
    const struct hart *hart = record->task->hart;
    struct task_moment now = {((const struct timed_hart *)hart->tag)->handover,
                              cost_less(task_spent(record->task), hart->latest), hart,
                              timer->stacks->counts.sleeps};
    if (!record->has_yielded)
        return !was_inside || add_interval(timer, record, &record->stop, &now);
    bool done = !record->has_woken || add_interval(timer, record, &record->wake, &now);
    record->wake = now;
    record->has_woken = record->is_running = true;
    return done;
}

bool task_runs_end(struct timer *timer, struct timed_task *record)
{
    task_runs_stop(timer, record, false);
    struct cost length;
    if (length_of_run(timer, record, &length)) {
        if (!timed_of(timer, record))
            return false;
        timed_add_unfinished(record->timed, length);
    }
    if (record->timed)
        record->timed->name = record->task->name;
    return true;
}
