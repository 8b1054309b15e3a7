// Listens to the stack engine. A task's tag is its track, and so is that of each frame with a
// slice.
#include "analysis/timeline/slices.h"

#include <stdlib.h>

struct slice {
    const struct function *function;
    uint64_t start;
};

struct track {
    ARRAY(struct slice) open; // outermost first
    size_t begun;             // how many of them have been given out
    uint64_t number;          // 0 until it has an edge
    uint64_t latest;          // the time of its latest edge
    bool is_shown;            // its task has run since the region was last entered
};

// A hart's tag. What the hart has spent stands still outside the region, and never goes back.
struct clock {
    uint64_t offset; // from that to the time on the timeline
    uint64_t steps;  // entries and exits so far
    bool is_inside;
};

struct builder {
    const struct slices_options *options;
    struct stacks *stacks;
    struct error refusal; // the receiver's, since a listener can only say that it failed
    bool was_refused;
    enum metric unit; // METRIC_CALLS counts entries and exits
    uint64_t track_count;
    struct arena clocks;
};

// The time on the timeline at which the hart had spent so much.
static uint64_t time_at(const struct builder *builder, const struct hart *hart, struct cost spent)
{
    const struct clock *clock = hart->tag;
    if (!clock)
        return 0;
    // Some logs have a column for the time, and only zeros in it.
    enum metric unit = builder->unit;
    if (unit == METRIC_TIME && !(builder->stacks->clocks & CONTENT_TIME))
        return spent.instructions + clock->steps;
    return clock->offset + metric_figure(unit, spent, clock->steps);
}

static bool give_edge(struct builder *builder, struct task *task, struct slice slice)
{
    struct track *track = task->tag;
    if (track->number == 0)
        track->number = ++builder->track_count;
    track->latest = slice.start > track->latest ? slice.start : track->latest;
    struct slice_edge edge = {slice.function, track->latest, track->number, task->first_hart,
                              task->number};
    const struct slices_options *options = builder->options;
    builder->was_refused = !options->receive(options->context, &edge, &builder->refusal);
    return !builder->was_refused;
}

// Ends the slice at a level, above which all have ended.
static bool end_slice(struct builder *builder, struct task *task, size_t level)
{
    struct track *track = task->tag;
    uint64_t now = time_at(builder, task->hart, task->hart->spent),
             start = track->open.items[level].start;
    if (track->begun <= level && (now > start ? now - start : 0) < builder->options->min_duration)
        return true;
    for (; track->begun <= level; track->begun++) {
        if (!give_edge(builder, task, track->open.items[track->begun]))
            return false;
    }
    track->begun--;
    return give_edge(builder, task, (struct slice){NULL, now});
}

static bool hide_track(void *context, struct task *task)
{
    struct builder *builder = context;
    struct track *track = task->tag;
    if (!track || !track->is_shown)
        return true;
    track->is_shown = false;
    for (size_t level = track->open.count; level-- > 0;) {
        if (!end_slice(builder, task, level))
            return false;
    }
    return true;
}

static bool open_slice(void *context, struct task *task, struct stack_frame *frame)
{
    struct builder *builder = context;
    if (!task->tag && !(task->tag = calloc(1, sizeof(struct track))))
        return false;
    struct track *track = task->tag;
    uint64_t depth = builder->options->depth;
    if (frame->is_hidden || (depth && track->open.count >= depth))
        return true;
    frame->tag = track;
    return (!builder->stacks->is_outside || hide_track(builder, task)) &&
           array_push(&track->open, (struct slice){frame->function, time_at(builder, task->hart,
                                                                            task->hart->spent)});
}

// What it did before has been given out already, so its slice begins only now.
static bool open_root(void *context, struct task *task, struct stack_frame *frame,
                      const struct site *call_site)
{
    (void)call_site;
    return open_slice(context, task, frame);
}

static bool close_slice(void *context, struct task *task, struct stack_frame *frame,
                        enum frame_end end, struct cost cost)
{
    (void)end, (void)cost;
    struct track *track = frame->tag;
    if (!track)
        return true;
    track->open.count--;
    return !track->is_shown || end_slice(context, task, track->open.count);
}

static bool free_track(void *context, struct task *task)
{
    (void)context;
    struct track *track = task->tag;
    if (track)
        free(track->open.items);
    free(track);
    task->tag = NULL;
    return true;
}

// Calls `visit` for the hart's running task and each parked one, until it returns false.
static bool each_task(struct builder *builder, const struct hart *hart,
                      bool (*visit)(void *context, struct task *task))
{
    for (size_t i = 0; i < hart->parked.count; i++) {
        if (!visit(builder, hart->parked.items[i]))
            return false;
    }
    return !hart->task || visit(builder, hart->task);
}

// After a step has been fed: follows the hart in and out of the region.
static bool follow_region(struct builder *builder, const struct event *event)
{
    struct hart *hart = builder->stacks->hart;
    if (!hart->tag && !(hart->tag = arena_allocate(&builder->clocks, sizeof(struct clock))))
        return false;
    struct clock *clock = hart->tag;
    bool was_inside = clock->is_inside;
    clock->is_inside = !(event->flags & IS_OUTSIDE);
    if (was_inside && !clock->is_inside && !each_task(builder, hart, hide_track))
        return false;
    if (!was_inside && clock->is_inside) {
        struct cost reading = {hart->instructions, hart->cycle, hart->time};
        uint64_t shown = metric_figure(builder->unit, reading, 0);
        uint64_t spent = metric_figure(builder->unit, hart->spent, 0);
        if (shown > spent + clock->offset)
            clock->offset = shown - spent;
    }
    struct track *track = hart->task ? hart->task->tag : NULL;
    if (clock->is_inside && track && !track->is_shown) {
        uint64_t start = time_at(builder, hart, cost_less(hart->spent, hart->latest));
        for (size_t i = 0; i < track->open.count; i++)
            track->open.items[i].start = start;
        track->is_shown = true;
    }
    clock->steps += event_instruction_count(event) == 0;
    return true;
}

// The first step shows which clocks the trace has.
static bool choose_unit(struct builder *builder, const struct event *event, struct error *error)
{
    unsigned content = (event_instruction_count(event) > 0 ? CONTENT_INSTRUCTIONS : CONTENT_CALLS) |
                       (event->flags & HAS_CYCLE ? CONTENT_CYCLES : 0) |
                       (event->flags & HAS_TIME ? CONTENT_TIME : 0);
    builder->unit = builder->options->unit;
    if (builder->unit == METRIC_DEFAULT && (content & (CONTENT_CYCLES | CONTENT_TIME)))
        builder->unit = content & CONTENT_CYCLES ? METRIC_CYCLES : METRIC_TIME;
    return metric_choose(&builder->unit, content, error);
}

static bool take_step(void *context, const struct event *event, struct error *error)
{
    struct builder *builder = context;
    if (!event_is_step(event) && event->kind != EVENT_RANGE)
        return true;
    return (builder->unit != METRIC_DEFAULT || choose_unit(builder, event, error)) &&
           (follow_region(builder, event) || error_no_memory(error));
}

bool slices_read(struct run *run, const struct slices_options *options, struct error *error)
{
    struct builder builder = {options, .unit = METRIC_DEFAULT};
    struct stack_listener listener = {&builder, .opened = open_slice, .closed = close_slice,
                                      .found_root = open_root, .task_ended = free_track};
    struct stack_view view = {CONTENT_RANGES, &builder, .fed = take_step};
    builder.stacks = run_start_stacks(run, &listener, error);
    bool done = builder.stacks && run_follow(run, &view, error) &&
                (stacks_finish(builder.stacks) || error_no_memory(error));
    if (builder.was_refused)
        *error = builder.refusal;
    for (size_t i = 0; builder.stacks && i < builder.stacks->harts.count; i++)
        each_task(&builder, stacks_hart(builder.stacks, i), free_track);
    arena_free(&builder.clocks);
    return done;
}
