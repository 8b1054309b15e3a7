// The halves of frame_open and frames_close that every call and return needs, to be inlined.
#pragma once

#include "analysis/callstack/engine.h"

// task_spent for the running task.
static inline struct cost running_task_spent(const struct task *task)
{
    return cost_less(task->hart->spent, task->internal->absent);
}

// True if a frame can be pushed with no more ado.
static inline bool task_has_room(const struct stacks *stacks, const struct task *task)
{
    return task->frames.count < task->frames.capacity && task->frames.count < STACKS_MAX_DEPTH &&
           !stacks->internal->gate.mark;
}

// True if the rules have seen a call to `to`, and this one is like it.
static inline bool is_plain_call(const struct flow_node *from, const struct flow_node *to)
{
    return to->callee && !from->instruction.may_return && to->pc != node_end(from) &&
           (!from->function->is_stub || to->site->is_entry);
}

// For the running task, which must have room. The caller fills in the call site, return address
// and stack pointer. It is written in place, since a wide load of what was just stored would stall.
static inline struct stack_frame *frame_push_as(struct stacks *stacks, struct task *task,
                                                enum frame_kind kind,
                                                const struct function *function,
                                                const struct function *home, bool is_hidden)
{
    struct stack_frame *frame = &task->frames.items[task->frames.count++];
    frame->function = function;
    frame->kind = (uint8_t)kind;
    frame->is_hidden = is_hidden;
    frame->began_unseen = frame->is_guessed = false;
    frame->marks = 0;
    frame->tag = NULL;
    frame->cause = NULL;
    frame->home = home;
    frame->start = running_task_spent(task);
    stacks->counts.frames++;
    return frame;
}

// The same, and finds out whether the frame is hidden.
static inline struct stack_frame *frame_push(struct stacks *stacks, struct task *task,
                                             enum frame_kind kind, const struct function *function,
                                             const struct function *home)
{
    bool has_caller = (kind == FRAME_CALL || kind == FRAME_TAIL) && task->frames.count > 0;
    return frame_push_as(stacks, task, kind, function, home,
                         has_caller &&
                             (function->is_stub || (function->kind == FUNCTION_OUTSIDE &&
                                                    task_top(task)->function == function)));
}

static inline void frame_announce(struct stacks *stacks, struct task *task,
                                  struct stack_frame *frame)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->opened && !stacks->internal->failed)
        stacks->internal->failed = !listener->opened(listener->context, task, frame);
}

// True if frame_pop is all that it takes to close the innermost frame of the running task.
static inline bool frame_is_ordinary(const struct task *task, const struct stack_frame *frame)
{
    return frame->kind != FRAME_TRAP && !frame->marks &&
           task->frames.count > task->internal->remembered_depth;
}

static inline __attribute__((always_inline)) void frame_pop(struct stacks *stacks,
                                                            struct task *task, enum frame_end end)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    struct stack_frame *frame = task_top(task);
    struct cost cost = cost_less(running_task_spent(task), frame->start);
    // Member by member, since a wide copy of what was just stored would stall.
    if (listener->closed && !stacks->internal->failed)
        stacks->internal->failed =
            !listener->closed(listener->context, task, frame, end,
                              (struct cost){cost.instructions, cost.cycles, cost.time});
    task->frames.count--;
}
