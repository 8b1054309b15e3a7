#include "analysis/run/event_counts.h"

#include "trace/hart_table.h"

struct counting {
    struct event_counts counts;
    struct hart_table harts; // only their number matters
};

static void widen(struct value_range *range, uint64_t value)
{
    if (!range->is_known || value < range->first)
        range->first = value;
    if (value > range->last)
        range->last = value;
    range->is_known = true;
}

static void count_event(struct event_counts *counts, const struct event *event)
{
    unsigned flags = event->flags;
    counts->counts[event->kind] += event->kind == EVENT_SAMPLE ? event->value : 1;
    if (event->kind == EVENT_INSTRUCTION && (flags & HAS_PC)) {
        if (!counts->pc.is_known)
            counts->pc = (struct value_range){.is_known = true, .first = event->pc};
        counts->pc.last = event->pc;
    }
    if (flags & HAS_TIME)
        widen(&counts->time, event->time);
    if (flags & HAS_CYCLE)
        widen(&counts->cycle, event->cycle);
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
            event->value > UINT64_MAX - counting->counts.counts[EVENT_SAMPLE])
            return error_set(error, "the samples add up to more than 64 bits can count");
        count_event(&counting->counts, event);
        if (event->hart == latest_hart || (event->flags & IS_FOR_ALL_HARTS))
            continue;
        if (!hart_table_get(&counting->harts, event->hart, 1))
            return error_no_memory(error);
        latest_hart = event->hart;
    }
    return true;
}

bool event_counts_take(struct run *run, struct event_counts *counts, struct error *error)
{
    struct counting counting = {0};
    struct view view = {
        .needs = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES | CONTENT_TRAPS |
                 CONTENT_TIME | CONTENT_CYCLES | CONTENT_MEMORY | CONTENT_FRAGMENTS |
                 CONTENT_MESSAGES,
        .context = &counting,
        .consume = count_batch,
    };
    bool done = run_read(run, &view, error);
    *counts = counting.counts;
    counts->harts = counting.harts.count;
    hart_table_free(&counting.harts);
    return done;
}
