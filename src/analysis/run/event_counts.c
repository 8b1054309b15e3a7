#include "analysis/run/event_counts.h"

#include "base/map.h"

struct counting {
    struct census census;
    struct map harts;
};

static void widen(struct census_range *range, uint64_t value)
{
    if (!range->is_known || value < range->first)
        range->first = value;
    if (value > range->last)
        range->last = value;
    range->is_known = true;
}

static void count_event(struct census *census, const struct event *event)
{
    census->counts[event->kind] += event->kind == EVENT_SAMPLE ? event->value : 1;
    if (event->kind == EVENT_INSTRUCTION && (event->flags & HAS_PC)) {
        if (!census->pc.is_known)
            census->pc = (struct census_range){.is_known = true, .first = event->pc};
        census->pc.last = event->pc;
    }
    if (event->flags & HAS_TIME)
        widen(&census->time, event->time);
    if (event->flags & HAS_CYCLE)
        widen(&census->cycle, event->cycle);
}

static bool count_batch(void *context, struct batch *batch, struct error *error)
{
    struct counting *counting = context;
    uint64_t latest_hart = UINT64_MAX;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_TEXT || event->kind == EVENT_MAPPING ||
            (event->flags & IS_OUTSIDE))
            continue;
        if (event->kind == EVENT_SAMPLE &&
            event->value > UINT64_MAX - counting->census.counts[EVENT_SAMPLE])
            return error_set(error, "the samples add up to more than 64 bits can count");
        count_event(&counting->census, event);
        if (event->hart != latest_hart && !map_put(&counting->harts, event->hart, 1))
            return error_no_memory(error);
        latest_hart = event->hart;
    }
    return true;
}

bool census_take(struct run *run, struct census *census, struct error *error)
{
    struct counting counting = {0};
    struct view view = {
        .needs = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES | CONTENT_TRAPS |
                 CONTENT_TIME | CONTENT_CYCLES | CONTENT_MEMORY,
        .context = &counting,
        .consume = count_batch,
    };
    bool done = run_read(run, &view, error);
    *census = counting.census;
    census->harts = counting.harts.count;
    map_free(&counting.harts);
    return done;
}
