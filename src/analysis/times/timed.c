#include "analysis/times/timer.h"

#include <sys/param.h>

struct timed *timed_create(struct timer *timer, struct timed model)
{
    struct timed *timed = arena_copy(&timer->storage, &model, sizeof model);
    return timed && array_push(&timer->all, timed) ? timed : NULL;
}

static inline bool add_in_unit(struct timed_unit *unit, uint64_t duration,
                               const struct timed_start *start)
{
    if (duration > unit->durations.max || unit->durations.count == 0)
        unit->longest = *start;
    return histogram_add(&unit->durations, duration);
}

bool timed_add(const struct timer *timer, struct timed *timed, struct cost duration,
               const struct timed_start *start)
{
    struct timed_unit *units = timed->by_unit;
    return (!(timer->units & 1 << METRIC_INSTRUCTIONS) ||
            add_in_unit(&units[METRIC_INSTRUCTIONS], duration.instructions, start)) &&
           (!(timer->units & 1 << METRIC_CYCLES) ||
            add_in_unit(&units[METRIC_CYCLES], duration.cycles, start)) &&
           (!(timer->units & 1 << METRIC_TIME) ||
            add_in_unit(&units[METRIC_TIME], duration.time, start));
}

void timed_add_unfinished(struct timed *timed, struct cost duration)
{
    timed->unfinished++;
    for (enum metric unit = 0; unit <= METRIC_TIME; unit++) {
        uint64_t *longest = &timed->by_unit[unit].longest_unfinished;
        *longest = MAX(*longest, metric_figure(unit, duration, 0));
    }
}

void timed_clear(struct timed *timed)
{
    for (struct timed_unit *unit = timed->by_unit; unit < timed->by_unit + TIMER_UNITS; unit++) {
        histogram_free(&unit->durations);
        histogram_free(&unit->periods.lengths);
        histogram_free(&unit->waits.lengths);
        *unit = (struct timed_unit){0};
    }
}
