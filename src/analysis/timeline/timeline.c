#include "analysis/timeline/timeline.h"

#include "analysis/profile/prune.h"

#include <stdlib.h>
#include <sys/param.h>

static uint64_t on_clock(const struct timeline *timeline, struct cost cost)
{
    if (timeline->clock == CONTENT_CYCLES)
        return cost.cycles;
    return timeline->clock == CONTENT_TIME ? cost.time : cost.instructions;
}

static uint64_t add_without_wrapping(uint64_t a, uint64_t b)
{
    return a + MIN(b, UINT64_MAX - a);
}

// The track must have room for one more.
static void put(struct timeline *timeline, struct timeline_track *track,
                struct timeline_change change)
{
    uint64_t mask = ((uint64_t)1 << timeline->step_bits) - 1;
    change.at = add_without_wrapping(change.at, mask) & ~mask;
    struct timeline_change *changes = track->changes.items;
    size_t count = track->changes.count;
    if (count > 0 && changes[count - 1].at >= change.at)
        change.at = changes[--count].at;
    struct timeline_change last = count > 0 ? changes[count - 1] : (struct timeline_change){0};
    if (change.node != last.node || change.task != last.task)
        changes[count++] = change;
    timeline->change_count += count - track->changes.count;
    track->changes.count = count;
}

static void coarsen(struct timeline *timeline)
{
    timeline->step_bits++;
    timeline->change_count = 0;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        struct timeline_track *track = timeline_track(timeline, i);
        size_t count = track->changes.count;
        track->changes.count = 0;
        for (size_t j = 0; j < count; j++)
            put(timeline, track, track->changes.items[j]);
    }
}

static bool add_change(struct timeline *timeline, struct timeline_track *track,
                       struct timeline_change change)
{
    if (!array_reserve(&track->changes, 1))
        return false;
    put(timeline, track, change);
    while (timeline->change_count >
           TIMELINE_CHANGES + TIMELINE_CHANGES_PER_TRACK * timeline->tracks.count)
        coarsen(timeline);
    return true;
}

// Moves the track on by what the hart has spent. It never goes back, even if the trace's clock
// does.
static void catch_up(const struct timeline *timeline, struct timeline_track *track,
                     const struct hart *hart)
{
    uint64_t spent = on_clock(timeline, hart->spent);
    track->now = add_without_wrapping(track->now, timeline->clock ? spent - track->spent : 1);
    track->spent = spent;
}

static bool is_entry_or_exit(const struct event *event)
{
    return event->kind == EVENT_ENTRY || event->kind == EVENT_EXIT;
}

static unsigned best_clock(const struct stacks *stacks, const struct event *event)
{
    if (stacks->clocks)
        return stacks->clocks & CONTENT_CYCLES ? CONTENT_CYCLES : CONTENT_TIME;
    return is_entry_or_exit(event) ? 0 : CONTENT_INSTRUCTIONS;
}

// A trace is known to have a clock only once that has advanced. The tracks then start anew on it,
// since by that clock all that came before took no time.
static void change_clock(struct timeline *timeline, unsigned clock, const struct stacks *stacks)
{
    timeline->clock = clock;
    timeline->step_bits = 0;
    timeline->gaps.count = 0;
    timeline->change_count = 0;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        struct timeline_track *track = timeline_track(timeline, i);
        const struct hart *hart = stacks_hart(stacks, i);
        size_t count = track->changes.count;
        track->changes.count = track->spent = 0;
        track->now =
            on_clock(timeline, cost_less((struct cost){0, hart->cycle, hart->time}, hart->spent));
        if (count > 0) {
            const struct timeline_change *last = &track->changes.items[count - 1];
            put(timeline, track, (struct timeline_change){track->now, last->node, last->task});
        }
    }
}

// Never 0.
static uint64_t key_of_task(const struct task *task)
{
    return (uint64_t)task->first_hart << 32 | (task->number + 1);
}

// A task may get a better name while it runs.
static bool follow_task(struct timeline *timeline, struct timeline_track *track,
                        const struct task *task)
{
    uint64_t key = key_of_task(task);
    if (key != track->task_key) {
        uint64_t number = map_get(&timeline->task_numbers, key);
        if (!number &&
            !(array_push(&timeline->task_names, NULL) &&
              map_put(&timeline->task_numbers, key, number = timeline->task_names.count)))
            return false;
        track->task_key = key;
        track->task = (uint32_t)number - 1;
    }
    timeline->task_names.items[track->task] = task->name;
    return true;
}

uint64_t timeline_count_instructions(const struct stacks *stacks)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < stacks->harts.count; i++)
        sum += stacks_hart(stacks, i)->instructions;
    return sum;
}

static bool add_gap(struct timeline *timeline, const struct stacks *stacks, const struct event *gap)
{
    for (size_t i = 0; i < timeline->tracks.count && timeline->gaps.count < TIMELINE_MAX_GAPS;
         i++) {
        struct timeline_track *track = timeline_track(timeline, i);
        if (track->hart == gap->hart || (gap->flags & IS_FOR_ALL_HARTS)) {
            catch_up(timeline, track, stacks_hart(stacks, i));
            return array_push(&timeline->gaps, track->now);
        }
    }
    return true;
}

static bool watch_step(void *context, const struct stacks *stacks, const struct event *event)
{
    struct timeline *timeline = context;
    if (event->kind == EVENT_GAP)
        return add_gap(timeline, stacks, event);
    const struct hart *hart = stacks->hart;
    if (stacks->counts.switches > 0 && !timeline->has_switched) {
        timeline->has_switched = true;
        timeline->before_first_switch = timeline_count_instructions(stacks);
    }
    if (event->flags & IS_BESIDE_CORE)
        return true;
    if (timeline->clock != best_clock(stacks, event))
        change_clock(timeline, best_clock(stacks, event), stacks);
    for (size_t i = timeline->tracks.count; i < MIN(stacks->harts.count, TIMELINE_MAX_TRACKS);
         i++) {
        uint32_t id = stacks_hart(stacks, i)->id;
        struct timeline_track *track = hart_table_add(&timeline->tracks, id, sizeof *track);
        if (!track)
            return false;
        track->hart = id;
    }
    struct timeline_track *track = hart_table_find(&timeline->tracks, hart->id);
    timeline->lacks_harts |= !track;
    if (!track)
        return true;

    catch_up(timeline, track, hart);
    if (stacks->is_outside)
        return add_change(timeline, track, (struct timeline_change){track->now});
    struct cost shown = {hart->instructions, hart->cycle, hart->time};
    track->now = MAX(track->now, on_clock(timeline, shown));
    // An instruction is logged when it ends; an entry or exit is a moment.
    uint64_t length = is_entry_or_exit(event) ? 0 : on_clock(timeline, hart->latest);
    struct timeline_change change = {track->now - MIN(length, track->now)};
    if (hart->task->frames.count > 0) {
        if (!follow_task(timeline, track, hart->task))
            return false;
        change.node = task_top(hart->task)->tag;
        change.task = track->task;
    }
    return add_change(timeline, track, change);
}

static void pin_nodes(void *context)
{
    const struct timeline *timeline = context;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        const struct timeline_track *track = timeline_track(timeline, i);
        for (size_t j = 0; j < track->changes.count; j++)
            path_pin(track->changes.items[j].node);
    }
}

struct owned_node {
    const struct path_node *node;
    uint32_t task;
};

// The nodes that the tracks need, numbered from 1. Tasks that share one have a number each.
struct stack_table {
    const struct profile *profile;
    ARRAY(struct owned_node) nodes;
    struct map numbers;
};

static bool number_stack(struct stack_table *table, const struct path_node *node, uint32_t task,
                         uint32_t *number)
{
    if (node && node->parent && profile_function(table->profile, node->key.function)->is_stub)
        node = node->parent;
    uint64_t key = node ? (uint64_t)task << 32 | node->index : 0;
    *number = node ? (uint32_t)map_get(&table->numbers, key) : 0;
    if (!node || *number)
        return true;
    *number = (uint32_t)table->nodes.count + 1;
    return array_push(&table->nodes, (struct owned_node){node, task}) &&
           map_put(&table->numbers, key, *number);
}

static bool list_stacks(struct timeline *timeline, const struct profile *profile)
{
    struct stack_table table = {profile};
    bool done = true;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        const struct timeline_track *track = timeline_track(timeline, i);
        for (size_t j = 0; done && j < track->changes.count; j++) {
            struct timeline_change *change = &track->changes.items[j];
            done = number_stack(&table, change->node, change->task, &change->stack);
            change->node = NULL;
        }
    }
    for (size_t i = 0; done && i < table.nodes.count; i++) {
        const struct path_node *node = table.nodes.items[i].node;
        struct timeline_stack stack = {.function = profile_function(profile, node->key.function),
                                       .task = table.nodes.items[i].task,
                                       .is_handler = !node->parent && node->key.kind == FRAME_TRAP};
        done = number_stack(&table, node->parent, stack.task, &stack.caller) &&
               array_push(&timeline->stacks, stack);
    }
    free(table.nodes.items);
    map_free(&table.numbers);
    return done;
}

// A task may also have been named since it last ran.
static void rename_parked(struct timeline *timeline, const struct hart *hart)
{
    for (size_t i = 0; i < hart->parked.count; i++) {
        uint64_t number = map_get(&timeline->task_numbers, key_of_task(hart->parked.items[i]));
        if (number)
            timeline->task_names.items[number - 1] = hart->parked.items[i]->name;
    }
}

static bool watch_end(void *context, const struct stacks *stacks, const struct profile *profile)
{
    struct timeline *timeline = context;
    if (!timeline->has_switched)
        timeline->before_first_switch = timeline_count_instructions(stacks);
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        struct timeline_track *track = timeline_track(timeline, i);
        catch_up(timeline, track, stacks_hart(stacks, i));
        rename_parked(timeline, stacks_hart(stacks, i));
        if (!add_change(timeline, track, (struct timeline_change){track->now}))
            return false;
    }
    return list_stacks(timeline, profile);
}

struct profile_watcher timeline_watcher(struct timeline *timeline)
{
    return (struct profile_watcher){timeline, watch_step, pin_nodes, watch_end};
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->tracks.count; i++)
        free(timeline_track(timeline, i)->changes.items);
    free(timeline->gaps.items);
    free(timeline->stacks.items);
    free(timeline->task_names.items);
    map_free(&timeline->task_numbers);
    hart_table_free(&timeline->tracks);
    *timeline = (struct timeline){0};
}
