#include "analysis/callstack/frames.h"

#include <stdlib.h>
#include <sys/param.h>

struct cost task_spent(const struct task *task)
{
    const struct hart *hart = task->hart;
    return cost_less(hart->task == task ? hart->spent : task->internal->parked_at,
                     task->internal->absent);
}

// Counts a frame's keys in (1) or out (-1). False when memory runs out.
static bool count_deep_keys(const struct task *task, const struct stack_frame *frame, int change)
{
    uint64_t keys[] = {(uintptr_t)frame->function, (uintptr_t)frame->home, frame->return_address};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        uint64_t count = map_get(&task->internal->deep_keys, keys[i]) + (uint64_t)change;
        if (count == 0)
            map_remove(&task->internal->deep_keys, keys[i]);
        else if (!map_put(&task->internal->deep_keys, keys[i], count))
            return false;
    }
    return true;
}

size_t search_start(const struct task *task, size_t depth, uint64_t key)
{
    struct task_internal *internal = task->internal;
    if (depth <= SHALLOW_FRAMES)
        return depth;
    // Frames are counted only now, since most deep stacks are never searched. A key that is counted
    // too often, for want of memory, only makes a search longer.
    for (; SHALLOW_FRAMES + internal->deep_count < depth; internal->deep_count++) {
        size_t index = SHALLOW_FRAMES + internal->deep_count;
        internal->remembered_depth = MAX(internal->remembered_depth, index + 1);
        if (!count_deep_keys(task, &task->frames.items[index], 1))
            return depth;
    }
    return map_get(&internal->deep_keys, key) ? depth : SHALLOW_FRAMES;
}

static inline struct stack_frame *push(struct stacks *stacks, struct task *task,
                                       const struct stack_frame *model)
{
    // A task is born with room for a frame, so even a failure leaves it one.
    if (!array_reserve(&task->frames, 1)) {
        stacks->internal->failed = true;
        return NULL;
    }
    stacks->internal->failed |= !model->function;
    struct stack_frame *frame = frame_push(
        stacks, task, model->kind, model->function ? model->function : model->home, model->home);
    frame->call_site = model->call_site;
    frame->began_unseen = model->began_unseen;
    frame->cause = model->cause;
    frame->return_address = model->return_address;
    frame->sp = model->sp;
    if (task->internal->naming == NAMING_NONE)
        task_name_by_root(stacks, task, frame);
    const struct stack_gate *gate = &stacks->internal->gate;
    if (gate->mark) {
        stacks->internal->failed |= !gate->mark(gate->context, frame, &frame->marks);
        frame->marks |= task->frames.count > 1 ? frame[-1].marks : 0;
        stacks_consult_gate(stacks, false);
    }
    return frame;
}

void frame_open(struct stacks *stacks, struct task *task, const struct stack_frame *model)
{
    if (task->frames.count >= STACKS_MAX_DEPTH && model->kind != FRAME_TRAP) {
        struct stack_frame root = {.function = model->function, .home = model->home};
        frames_close(stacks, task, 0, FRAME_UNFINISHED);
        stacks->counts.overflows++;
        frame_open(stacks, task, &root);
        return;
    }
    frame_announce(stacks, task, push(stacks, task, model));
}

// Forgets what is kept about the frames beyond the first `keep`.
static void forget_frames(struct task *task, size_t keep)
{
    struct task_internal *internal = task->internal;
    for (; internal->deep_count > 0 && SHALLOW_FRAMES + internal->deep_count > keep;
         internal->deep_count--)
        count_deep_keys(task, &task->frames.items[SHALLOW_FRAMES + internal->deep_count - 1], -1);
    size_t *count = &internal->setjmp_points.count;
    while (*count > 0 && internal->setjmp_points.items[*count - 1].depth > keep)
        --*count;
    internal->remembered_depth =
        MAX(*count ? internal->setjmp_points.items[*count - 1].depth : 0,
            internal->deep_count ? SHALLOW_FRAMES + internal->deep_count : 0);
}

void frames_close(struct stacks *stacks, struct task *task, size_t keep, enum frame_end end)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    if (task->internal->remembered_depth > keep)
        forget_frames(task, keep);
    for (; task->frames.count > keep; task->frames.count--) {
        struct stack_frame *frame = task_top(task);
        struct cost cost = cost_less(task_spent(task), frame->start);
        if (listener->closed && !stacks->internal->failed)
            stacks->internal->failed = !listener->closed(listener->context, task, frame, end, cost);
        if (frame->marks)
            task->internal->ended_marks |=
                frame->marks & ~(task->frames.count > 1 ? frame[-1].marks : 0);
        if (frame->kind != FRAME_TRAP)
            continue;
        task->internal->traps.count--;
        if (!stacks->options.nests_traps)
            cost_add(&task->internal->absent, cost);
    }
}

void frames_doubt(struct stacks *stacks, struct task *task, size_t index)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    for (size_t i = task->frames.count, marked = 0; i-- > index && marked < SHALLOW_FRAMES;) {
        struct stack_frame *frame = &task->frames.items[i];
        // A long run of marked frames was left by an earlier guess, which went on below it.
        marked = frame->is_guessed ? marked + 1 : 0;
        if (frame->is_guessed)
            continue;
        frame->is_guessed = true;
        if (listener->guessed && !stacks->internal->failed)
            stacks->internal->failed = !listener->guessed(listener->context, task, frame);
    }
}

void stacks_guess(struct stacks *stacks, struct task *task, size_t index)
{
    stacks->counts.guesses++;
    frames_doubt(stacks, task, index);
}

void stacks_root_found(struct stacks *stacks, struct task *task, struct stack_frame root,
                       const struct site *call_site)
{
    root.began_unseen = true;
    frames_close(stacks, task, 0, FRAME_RETURNED);
    if (task->internal->naming == NAMING_BY_ROOT ||
        (task->internal->naming == NAMING_AT_ENTRY && !is_common_entry(root.home)))
        task_name_by_root(stacks, task, &root);
    struct stack_frame *opened = push(stacks, task, &root);
    opened->start = (struct cost){0}; // a task's clock begins with the task
    const struct stack_listener *listener = &stacks->internal->listener;
    if (!listener->found_root)
        frame_announce(stacks, task, opened);
    else if (!stacks->internal->failed)
        stacks->internal->failed =
            !listener->found_root(listener->context, task, opened, call_site);
}

void task_free(struct task *task)
{
    if (!task)
        return;
    free(task->frames.items);
    free(task->internal->traps.items);
    free(task->internal->setjmp_points.items);
    map_free(&task->internal->deep_keys);
    free(task);
}

void task_end(struct stacks *stacks, struct task *task)
{
    frames_close(stacks, task, 0, FRAME_UNFINISHED);
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->task_ended && !stacks->internal->failed)
        stacks->internal->failed = !listener->task_ended(listener->context, task);
    task_free(task);
}

static struct task *task_create(struct hart *hart)
{
    struct whole_task {
        struct task task;
        struct task_internal internal;
    } *whole = calloc(1, sizeof *whole);
    if (!whole || !array_reserve(&whole->task.frames, 1)) {
        free(whole);
        return NULL;
    }
    struct task *task = &whole->task;
    task->internal = &whole->internal;
    task->hart = hart;
    task->first_hart = hart->id;
    struct task_sequel sequel = hart->internal->sequel;
    task->name = sequel.name ? sequel.name : "";
    task->number = sequel.name ? sequel.number : hart->internal->task_count++;
    task->internal->naming = sequel.name ? NAMING_INHERITED : NAMING_NONE;
    hart->internal->sequel.name = NULL;
    return task;
}

static void unpark(struct stacks *stacks, const struct task *task)
{
    struct hart *hart = task->hart;
    size_t index = hart->parked.count - 1;
    while (hart->parked.items[index] != task)
        index--;
    memmove(&hart->parked.items[index], &hart->parked.items[index + 1],
            (--hart->parked.count - index) * sizeof *hart->parked.items);
    stacks->internal->parked_count--;
}

bool task_switch(struct stacks *stacks, struct task *task)
{
    struct hart *hart = stacks->hart;
    bool is_new = !task;
    if (!array_reserve(&hart->parked, 1) || (is_new && !(task = task_create(hart)))) {
        stacks->internal->failed = true;
        return false;
    }
    if (!is_new)
        unpark(stacks, task);
    stacks->internal->has_migrated |= task->hart != hart;
    task->hart = hart;
    struct task *old = hart->task, *parked = NULL;
    if (old && old->frames.count > 0) {
        old->internal->parked_at = hart->spent;
        hart->parked.items[hart->parked.count++] = parked = old;
        stacks->internal->parked_count++;
        stacks->counts.switches++;
    } else if (old) {
        task_end(stacks, old);
    }
    cost_add(&task->internal->absent, cost_less(hart->spent, task->internal->parked_at));
    hart->task = task;
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->switched && !stacks->internal->failed)
        stacks->internal->failed = !listener->switched(listener->context, task, parked);
    if (hart->parked.count > STACKS_MAX_PARKED) {
        struct task *oldest = hart->parked.items[0];
        unpark(stacks, oldest);
        task_end(stacks, oldest);
    }
    return true;
}

struct task *stacks_next_parked(const struct stacks *stacks, struct parked_cursor *cursor)
{
    const struct hart *own = stacks->hart;
    size_t others = stacks->internal->parked_count > own->parked.count
                        ? MIN(stacks->harts.count, MAX_SHARING_HARTS)
                        : 0;
    for (; cursor->hart <= others; cursor->hart++, cursor->passed = 0) {
        const struct hart *hart = cursor->hart == 0 ? own : stacks_hart(stacks, cursor->hart - 1);
        if ((cursor->hart == 0 || hart != own) && cursor->passed < hart->parked.count)
            return hart->parked.items[hart->parked.count - ++cursor->passed];
    }
    return NULL;
}

void hart_end_parked(struct stacks *stacks, struct hart *hart)
{
    for (size_t i = 0; i < hart->parked.count; i++)
        task_end(stacks, hart->parked.items[i]);
    stacks->internal->parked_count -= hart->parked.count;
    hart->parked.count = 0;
}

void hart_end_tasks(struct stacks *stacks, struct hart *hart)
{
    stacks_select(stacks, hart);
    if (hart->task)
        task_end(stacks, hart->task);
    hart->task = NULL;
    hart_end_parked(stacks, hart);
}
