// Turns a source's steps into events.
#include "formats/coresight/exceptions.h"
#include "formats/coresight/source.h"

#include <sys/param.h>

enum {
    BATCH_EVENTS = 2048, // they fit a core's cache
    MAX_CONTEXTS = 16384,
};

struct delivery {
    const struct etm_source *source;
    struct batch *batch;
    uint32_t clocks; // the flags of those that every event has
    uint32_t stamps; // HAS_TIME, if a step with a time stamp shows it
    bool only_shows; // the view counts nothing
};

static void set_clocks(const struct delivery *delivery, const struct etm_step *step,
                       struct event *event)
{
    event->flags |= delivery->clocks | (step->flags & delivery->stamps);
    event->cycle = event->flags & HAS_CYCLE ? step->cycle - delivery->source->context->absent : 0;
    event->time = event->flags & HAS_TIME ? step->time : 0;
}

// Where a step takes several events, its cycles go to the last.
static void add_ranges(const struct delivery *delivery, const struct etm_step *step,
                       const struct etm_step *previous)
{
    const struct code_stretch *stretch = step->stretch;
    for (size_t first = step->first, left = step->count; left > 0; first = 0) {
        size_t count = MIN(left, stretch->count - first);
        struct event *event = batch_add_range(delivery->batch, stretch->range, first, count);
        left -= count;
        event->hart = delivery->source->context->hart;
        event->flags |= step->flags & IS_SKIPPED;
        event->privilege = step->privilege;
        if (delivery->clocks | delivery->stamps)
            set_clocks(delivery, left > 0 ? previous : step, event);
        stretch = stretch->next;
    }
}

// A trap that an untraced kernel handles, such as a page fault, is no part of the run.
static void add_exception(const struct delivery *delivery, const struct etm_step *step)
{
    struct etm_exception exception = etm_exception_of(&delivery->source->stream.unit, step->count);
    bool is_reset = exception.kind == ETM_RESET;
    if (step->hides_handler && !delivery->only_shows && !is_reset)
        return;
    struct text name = batch_keep_text(delivery->batch, text_of(exception.name));
    struct event *event = batch_add_kind(delivery->batch, is_reset ? EVENT_RESTART : EVENT_TRAP, 0);
    event->hart = delivery->source->context->hart;
    event_set_text(event, name);
    if (is_reset)
        return;
    event->flags = (step->flags & HAS_PC) | (exception.has_number ? HAS_VALUE : 0) |
                   (exception.is_interrupt ? IS_INTERRUPT : 0);
    event->pc = step->pc;
    event->value = exception.number;
    set_clocks(delivery, step, event);
}

static void add_gap(const struct etm_source *source, struct batch *batch, const char *cause)
{
    struct event *gap = batch_add_kind(batch, EVENT_GAP, 0);
    gap->hart = source->context->hart;
    event_set_text(gap, text_of(cause));
}

static bool add_context(struct etm_trace *trace, struct etm_source *source, uint32_t id,
                        struct batch *batch)
{
    if (trace->context_count++ == MAX_CONTEXTS) {
        batch->damage = "the trace has more context IDs than the limit of 16,384";
        return false;
    }
    struct etm_context added = {id, source->context ? trace->hart_count++ : source->hart,
                                .gaps = source->gaps};
    batch->out_of_memory |= !array_push(&source->contexts, added) ||
                            !map_put(&source->context_numbers, id, source->contexts.count);
    return !batch->out_of_memory;
}

// Whatever was lost while a context was away may have been its own.
static bool switch_context(struct etm_trace *trace, struct etm_source *source,
                           const struct etm_step *step, struct batch *batch)
{
    if (source->context) {
        source->context->left_at = source->previous.cycle;
        source->context->gaps = source->gaps;
    }
    size_t number = map_get(&source->context_numbers, step->context);
    if (number == 0 && !add_context(trace, source, step->context, batch))
        return false;
    struct etm_context *context = source->context =
        &source->contexts.items[(number ? number : source->contexts.count) - 1];
    context->absent += source->previous.cycle - context->left_at;
    if (context->gaps != source->gaps && step->kind != ETM_STEP_GAP)
        add_gap(source, batch, "a gap in another context");
    return true;
}

bool etm_source_deliver(struct etm_trace *trace, struct etm_source *source, struct batch *batch)
{
    struct etm_flow *flow = &source->stream.flow;
    bool only_shows = trace->reader->needs & CONTENT_FRAGMENTS;
    struct delivery delivery = {
        source,
        batch,
        (source->has_cycles ? HAS_CYCLE : 0) |
            (source->has_time && trace->stamps_are_clock ? HAS_TIME : 0),
        source->has_time && only_shows ? HAS_TIME : 0,
        only_shows,
    };
    size_t ready = etm_stream_ready(&source->stream);
    for (; source->delivered < ready; source->delivered++) {
        const struct etm_step *step = &flow->steps.items[source->delivered];
        if (batch->events.count >= BATCH_EVENTS)
            return false;
        if ((!source->context || step->context != source->context->id) &&
            !switch_context(trace, source, step, batch))
            return false;
        if (step->kind == ETM_STEP_EXCEPTION) {
            add_exception(&delivery, step);
        } else if (step->kind == ETM_STEP_GAP) {
            add_gap(source, batch, step->cause);
            source->gaps++;
            source->follows_gap = true;
        } else {
            if (source->follows_gap)
                source->previous = (struct etm_step){.cycle = step->cycle, .time = step->time};
            add_ranges(&delivery, step, &source->previous);
            source->previous.cycle = step->cycle;
            source->previous.time = step->time;
            source->follows_gap = false;
        }
    }
    etm_flow_forget(flow, ready);
    source->delivered = 0;
    return true;
}
