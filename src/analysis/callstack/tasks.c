#include "analysis/callstack/engine.h"

#include <stdlib.h>

struct cost task_spent(const struct task *task)
{
    const struct hart *hart = task->hart;
    return cost_less(hart->task == task ? hart->spent : task->internal->parked_at,
                     task->internal->absent);
}

static bool is_hidden(const struct task *task, const struct stack_frame *frame)
{
    if (frame->kind == FRAME_ROOT || frame->kind == FRAME_TRAP || task->frames.count == 0)
        return false;
    return frame->function->is_stub || (frame->function->kind == FUNCTION_OUTSIDE &&
                                        task_top(task)->function == frame->function);
}

// Counts the innermost frame's keys in (1) or out (-1).
static void count_deep_keys(struct stacks *stacks, struct task *task, int change)
{
    const struct stack_frame *frame = task_top(task);
    uint64_t keys[] = {(uintptr_t)frame->function, (uintptr_t)frame->home, frame->return_address};
    for (size_t i = 0; i < COUNT_OF(keys) && !stacks->internal->failed; i++) {
        uint64_t count = map_get(&task->internal->deep_keys, keys[i]) + (uint64_t)change;
        if (count == 0)
            map_remove(&task->internal->deep_keys, keys[i]);
        else
            stacks->internal->failed = !map_put(&task->internal->deep_keys, keys[i], count);
    }
}

// Copies field by field, since a wide load of what the caller has just written would stall.
static inline struct stack_frame *push(struct stacks *stacks, struct task *task,
                                       const struct stack_frame *model, struct cost start)
{
    // A task is born with room for a frame, so even a failure leaves it one.
    if (!array_reserve(&task->frames, 1)) {
        stacks->internal->failed = true;
        return NULL;
    }
    struct stack_frame *frame = &task->frames.items[task->frames.count];
    stacks->internal->failed |= !model->function;
    frame->function = model->function ? model->function : model->home;
    frame->call_site = model->call_site;
    frame->kind = model->kind;
    frame->began_unseen = model->began_unseen;
    frame->home = model->home;
    frame->return_address = model->return_address;
    frame->sp = model->sp;
    frame->start = start;
    frame->tag = NULL;
    frame->cause = model->cause;
    frame->is_guessed = false;
    frame->marks = 0;
    frame->is_hidden = is_hidden(task, frame);
    stacks->counts.frames++;
    if (++task->frames.count > SHALLOW_FRAMES)
        count_deep_keys(stacks, task, 1);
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
    if (task->frames.count == STACKS_MAX_DEPTH && model->kind != FRAME_TRAP) {
        struct stack_frame root = {.function = model->function, .home = model->home};
        frames_close(stacks, task, 0, FRAME_UNFINISHED);
        stacks->counts.overflows++;
        frame_open(stacks, task, &root);
        return;
    }
    struct stack_frame *opened = push(stacks, task, model, task_spent(task));
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->opened && !stacks->internal->failed)
        stacks->internal->failed = !listener->opened(listener->context, task, opened);
}

void frames_close(struct stacks *stacks, struct task *task, size_t keep, enum frame_end end)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    for (; task->frames.count > keep; task->frames.count--) {
        struct stack_frame *frame = task_top(task);
        struct cost cost = cost_less(task_spent(task), frame->start);
        if (listener->closed && !stacks->internal->failed)
            stacks->internal->failed = !listener->closed(listener->context, task, frame, end, cost);
        if (task->frames.count > SHALLOW_FRAMES)
            count_deep_keys(stacks, task, -1);
        if (frame->marks)
            task->internal->ended_marks |=
                frame->marks & ~(task->frames.count > 1 ? frame[-1].marks : 0);
        if (frame->kind != FRAME_TRAP)
            continue;
        task->internal->traps.count--;
        if (!stacks->options.nests_traps)
            cost_add(&task->internal->absent, cost);
    }
    while (task->internal->setjmp_points.count > 0 &&
           task->internal->setjmp_points.items[task->internal->setjmp_points.count - 1].depth >
               keep)
        task->internal->setjmp_points.count--;
}

void stacks_root_found(struct stacks *stacks, struct task *task, struct stack_frame root,
                       const struct site *call_site)
{
    root.began_unseen = true;
    frames_close(stacks, task, 0, FRAME_RETURNED);
    // A task's clock begins with the task.
    struct stack_frame *opened = push(stacks, task, &root, (struct cost){0});
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->found_root && !stacks->internal->failed)
        stacks->internal->failed =
            !listener->found_root(listener->context, task, opened, call_site);
    else if (listener->opened && !stacks->internal->failed)
        stacks->internal->failed = !listener->opened(listener->context, task, opened);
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
    task->name = "";
    task->number = hart->internal->task_count++;
    return task;
}

static void unpark(struct hart *hart, const struct task *task)
{
    size_t index = hart->parked.count - 1;
    while (hart->parked.items[index] != task)
        index--;
    memmove(&hart->parked.items[index], &hart->parked.items[index + 1],
            (--hart->parked.count - index) * sizeof *hart->parked.items);
}

bool task_switch(struct stacks *stacks, struct task *task)
{
    struct hart *hart = stacks->hart;
    if (task) {
        unpark(hart, task);
    } else if (!array_reserve(&hart->parked, 1) || !(task = task_create(hart))) {
        stacks->internal->failed = true;
        return false;
    }
    struct task *old = hart->task, *parked = NULL;
    if (old && old->frames.count > 0) {
        old->internal->parked_at = hart->spent;
        hart->parked.items[hart->parked.count++] = parked = old;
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
        unpark(hart, oldest);
        task_end(stacks, oldest);
    }
    return true;
}
