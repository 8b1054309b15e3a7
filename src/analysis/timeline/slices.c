// Listens to the stack engine. A task's tag is its track, and so is that of each frame with a
// slice.
#include "analysis/timeline/slices.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_HELD_TURNS = 4096 // before a second task shows that a schedule is wanted
};

struct slice {
    const char *name;
    uint64_t start;
};

// What any track needs to give an edge.
struct lane {
    enum track_kind kind;
    uint32_t hart;
    const char *name, *given_name;
    uint64_t number; // 0 until it has an edge
    uint64_t latest; // the time of its latest edge
};

struct track {
    struct lane calls;
    struct lane *schedule;      // it outlives the task
    ARRAY(struct lane *) traps; // of the open handlers, outermost first
    ARRAY(struct slice) open;   // outermost first
    size_t begun;               // how many of them have been given out
    bool is_shown;              // its task has run since the region was last entered
};

// A stretch of time in which one task or handler ran.
struct lane_turn {
    struct lane *lane;
    uint64_t start, end;
};

// A hart's tag. What the hart has spent stands still outside the region, and never goes back.
struct clock {
    uint64_t offset; // from that to the time on the timeline
    uint64_t steps;  // entries and exits so far
    bool is_inside;
    struct lane_turn turn; // without a lane if nothing is running
    // Those of the task that has ended last, for one that continues it after a gap.
    struct lane ended_calls, *ended_schedule;
    uint32_t ended_number;
    struct lane gaps;
    bool is_in_gap;
    uint64_t gap_start;
};

struct builder {
    const struct slices_options *options;
    struct stacks *stacks;
    struct error refusal; // the receiver's, since a listener can only say that it failed
    bool was_refused;
    enum metric unit; // METRIC_CALLS counts entries and exits
    uint64_t track_count;
    bool was_too_deep;
    bool has_schedule;
    ARRAY(struct lane_turn) held_turns;
    struct names trap_keys;
    ARRAY(struct lane *) trap_lanes; // by the number of their key
    struct arena storage;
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

static bool give_edge(struct builder *builder, struct lane *lane, struct slice slice, bool begins)
{
    bool names_track = lane->number == 0 || lane->name != lane->given_name;
    if (lane->number == 0)
        lane->number = ++builder->track_count;
    lane->given_name = lane->name;
    lane->latest = MAX(slice.start, lane->latest);
    struct slice_edge edge = {slice.name, begins,     lane->latest, lane->number,
                              lane->kind, lane->hart, lane->name,   names_track};
    const struct slices_options *options = builder->options;
    builder->was_refused = !options->receive(options->context, &edge, &builder->refusal);
    return !builder->was_refused;
}

static bool give_turn(struct builder *builder, struct lane_turn turn, const char *name)
{
    return give_edge(builder, turn.lane, (struct slice){name, turn.start}, true) &&
           give_edge(builder, turn.lane, (struct slice){name, turn.end}, false);
}

static bool begin_schedule(struct builder *builder)
{
    builder->has_schedule = true;
    for (size_t i = 0; i < builder->held_turns.count; i++) {
        struct lane_turn turn = builder->held_turns.items[i];
        if (!give_turn(builder, turn, turn.lane->name))
            return false;
    }
    builder->held_turns.count = 0;
    return true;
}

// Ends the hart's turn, and begins one in the lane, if that is not NULL.
static bool change_lane(struct builder *builder, struct clock *clock, struct lane *lane,
                        uint64_t now)
{
    struct lane_turn ended = {clock->turn.lane, clock->turn.start, MAX(now, clock->turn.start)};
    if (lane == ended.lane)
        return true;
    clock->turn = (struct lane_turn){lane, now};
    if (!ended.lane || ended.end - ended.start < builder->options->min_duration)
        return true;
    if (builder->has_schedule)
        return give_turn(builder, ended, ended.lane->name);
    return array_push(&builder->held_turns, ended) &&
           (builder->held_turns.count < MAX_HELD_TURNS || begin_schedule(builder));
}

// A handler has a lane for each cause.
static struct lane *lane_of_trap(struct builder *builder, const struct hart *hart,
                                 const struct stack_frame *frame)
{
    uintptr_t key[] = {hart->id, (uintptr_t)frame->function, (uintptr_t)frame->cause};
    size_t number;
    if (!names_add(&builder->trap_keys, (struct text){(const char *)key, sizeof key}, &number))
        return NULL;
    if (number < builder->trap_lanes.count)
        return builder->trap_lanes.items[number];
    const struct trap_cause *cause = frame->cause;
    struct buffer name = {0};
    buffer_add(&name, frame->function->name);
    if (cause->name[0] || cause->has_number) {
        buffer_printf(&name, " (%s", cause->name[0] ? cause->name : "cause");
        if (cause->has_number)
            buffer_printf(&name, " %" PRIu64, cause->number & INT32_MAX);
        buffer_add_char(&name, ')');
    }
    struct lane model = {TRACK_OF_TRAP, hart->id};
    if (!name.failed)
        model.name = arena_copy(&builder->stacks->code->storage, name.bytes, name.length);
    buffer_free(&name);
    struct lane *lane = model.name ? arena_copy(&builder->storage, &model, sizeof model) : NULL;
    return lane && array_push(&builder->trap_lanes, lane) ? lane : NULL;
}

static void name_track(struct track *track, const struct task *task)
{
    track->schedule->name = task->name;
    track->calls.name = task->number > 0 ? task->name : NULL;
}

static struct track *track_of(struct builder *builder, struct task *task)
{
    if (task->tag)
        return task->tag;
    const struct clock *clock = task->hart->tag;
    struct lane schedule = {TRACK_OF_TASK, task->first_hart};
    struct track model = {{TRACK_OF_CALLS, task->first_hart}};
    if (clock && clock->ended_schedule && clock->ended_number == task->number)
        model = (struct track){clock->ended_calls, clock->ended_schedule};
    else
        model.schedule = arena_copy(&builder->storage, &schedule, sizeof schedule);
    struct track *track = task->tag = model.schedule ? malloc(sizeof *track) : NULL;
    if (track)
        *track = model;
    return track;
}

// Ends the slice at a level, above which all have ended.
static bool end_slice(struct builder *builder, struct task *task, size_t level)
{
    struct track *track = task->tag;
    uint64_t now = time_at(builder, task->hart, task->hart->spent),
             start = track->open.items[level].start;
    if (track->begun <= level && (now > start ? now - start : 0) < builder->options->min_duration)
        return true;
    name_track(track, task);
    for (; track->begun <= level; track->begun++) {
        if (!give_edge(builder, &track->calls, track->open.items[track->begun], true))
            return false;
    }
    track->begun--;
    return give_edge(builder, &track->calls, (struct slice){track->open.items[level].name, now},
                     false);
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
    struct track *track = track_of(builder, task);
    if (!track)
        return false;
    if (frame->kind == FRAME_TRAP) {
        struct lane *lane = lane_of_trap(builder, task->hart, frame);
        if (!lane || !array_push(&track->traps, lane) ||
            (builder->stacks->has_only_handlers && !begin_schedule(builder)))
            return false;
    }
    if (frame->is_hidden)
        return true;
    uint64_t depth = builder->options->depth;
    if (track->open.count >= (depth ? depth : SLICES_DEFAULT_DEPTH)) {
        builder->was_too_deep |= !depth && !builder->stacks->is_outside;
        return true;
    }
    frame->tag = track;
    return (!builder->stacks->is_outside || hide_track(builder, task)) &&
           array_push(&track->open,
                      (struct slice){frame->function->name,
                                     time_at(builder, task->hart, task->hart->spent)});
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
    ((struct track *)task->tag)->traps.count -= frame->kind == FRAME_TRAP;
    if (!track)
        return true;
    track->open.count--;
    return !track->is_shown || end_slice(context, task, track->open.count);
}

static bool free_track(void *context, struct task *task)
{
    (void)context;
    struct track *track = task->tag;
    struct clock *clock = task->hart->tag;
    if (track && clock && task->first_hart == task->hart->id) {
        clock->ended_calls = track->calls;
        clock->ended_schedule = track->schedule;
        clock->ended_number = task->number;
    }
    if (track) {
        free(track->open.items);
        free(track->traps.items);
    }
    free(track);
    task->tag = NULL;
    return true;
}

static bool note_switch(void *context, struct task *task, struct task *parked)
{
    (void)task;
    return !parked || begin_schedule(context);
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

static bool end_gap(struct builder *builder, struct clock *clock, uint64_t now)
{
    if (!clock->is_in_gap)
        return true;
    clock->is_in_gap = false;
    return give_turn(builder, (struct lane_turn){&clock->gaps, clock->gap_start, now}, "(gap)");
}

// After a step has been fed: follows the hart in and out of the region, and from lane to lane.
static bool follow_region(struct builder *builder, const struct event *event)
{
    struct hart *hart = builder->stacks->hart;
    if (!hart->tag && !(hart->tag = arena_allocate(&builder->storage, sizeof(struct clock))))
        return false;
    struct clock *clock = hart->tag;
    bool was_inside = clock->is_inside;
    clock->is_inside = !(event->flags & IS_OUTSIDE);
    if (was_inside && !clock->is_inside &&
        (!each_task(builder, hart, hide_track) ||
         !change_lane(builder, clock, NULL, time_at(builder, hart, hart->spent))))
        return false;
    if (!was_inside && clock->is_inside) {
        struct cost reading = {hart->instructions, hart->cycle, hart->time};
        uint64_t shown = metric_figure(builder->unit, reading, 0);
        uint64_t spent = metric_figure(builder->unit, hart->spent, 0);
        if (shown > spent + clock->offset)
            clock->offset = shown - spent;
    }
    struct track *track = hart->task ? hart->task->tag : NULL;
    uint64_t start = time_at(builder, hart, cost_less(hart->spent, hart->latest));
    if (clock->is_inside && track && !track->is_shown) {
        for (size_t i = 0; i < track->open.count; i++)
            track->open.items[i].start = start;
        track->is_shown = true;
    }
    // In a call log, the time up to an entry or exit belongs to what ran before it.
    bool is_call = event_instruction_count(event) == 0;
    uint64_t now = is_call ? time_at(builder, hart, hart->spent) : start;
    clock->steps += is_call;
    if (!clock->is_inside || !track)
        return true;
    name_track(track, hart->task);
    size_t traps = track->traps.count;
    return end_gap(builder, clock, now) &&
           change_lane(builder, clock, traps ? track->traps.items[traps - 1] : track->schedule,
                       now);
}

// For each hart whose tasks the engine has ended. Its clock is read anew, as after a region.
static bool stop_harts(struct builder *builder, bool is_gap)
{
    for (size_t i = 0; i < builder->stacks->harts.count; i++) {
        const struct hart *hart = stacks_hart(builder->stacks, i);
        struct clock *clock = hart->tag;
        if (!clock || (hart->task && !builder->stacks->has_only_handlers) || !clock->is_inside)
            continue;
        clock->is_inside = false;
        clock->is_in_gap = is_gap;
        clock->gap_start = time_at(builder, hart, hart->spent);
        clock->gaps.kind = TRACK_OF_GAPS;
        clock->gaps.hart = hart->id;
        if (!change_lane(builder, clock, NULL, clock->gap_start))
            return false;
    }
    return true;
}

static bool finish(struct builder *builder)
{
    if (!stacks_finish(builder->stacks) || !stop_harts(builder, false))
        return false;
    for (size_t i = 0; i < builder->stacks->harts.count; i++) {
        struct clock *clock = stacks_hart(builder->stacks, i)->tag;
        if (clock && !end_gap(builder, clock, clock->gap_start))
            return false;
    }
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
    if (event_breaks_flow(event))
        return stop_harts(builder, event->kind == EVENT_GAP) || error_no_memory(error);
    if (!event_is_step(event) && event->kind != EVENT_RANGE)
        return true;
    return (builder->unit != METRIC_DEFAULT || choose_unit(builder, event, error)) &&
           (follow_region(builder, event) || error_no_memory(error));
}

bool slices_read(struct run *run, const struct slices_options *options, struct error *error)
{
    struct builder builder = {options, .unit = METRIC_DEFAULT};
    struct stack_listener listener = {&builder,
                                      .opened = open_slice,
                                      .closed = close_slice,
                                      .found_root = open_root,
                                      .task_ended = free_track,
                                      .switched = note_switch};
    struct stack_view view = {CONTENT_RANGES, &builder, .fed = take_step};
    builder.stacks = run_start_stacks(run, &listener, error);
    bool done = builder.stacks && run_follow(run, &view, error) &&
                (finish(&builder) || error_no_memory(error));
    if (builder.was_refused)
        *error = builder.refusal;
    for (size_t i = 0; builder.stacks && i < builder.stacks->harts.count; i++)
        each_task(&builder, stacks_hart(builder.stacks, i), free_track);
    if (done && builder.was_too_deep)
        warner_note(
            &run->warner,
            "calls more than %d deep are left out, since Perfetto cannot show them; --depth "
            "sets another limit",
            SLICES_DEFAULT_DEPTH);
    free(builder.held_turns.items);
    free(builder.trap_lanes.items);
    names_free(&builder.trap_keys);
    arena_free(&builder.storage);
    return done;
}
