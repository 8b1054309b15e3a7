#include "analysis/diff/stack_mirror.h"

#include <stdlib.h>

// Whether nothing is left of a change once the next has been made, before the same instruction.
static bool is_undone_by(const struct stack_change *change, const struct stack_change *next)
{
    return change->index == next->index && change->landmark == LANDMARK_NONE &&
           next->depth - next->has_frame <= change->depth - change->has_frame;
}

bool stack_mirror_log(struct stack_mirror *mirror, const struct stack_change *change)
{
    if (mirror->is_dropped)
        return true;
    while (mirror->changes.count > mirror->head &&
           is_undone_by(&mirror->changes.items[mirror->changes.count - 1], change))
        mirror->changes.count--;
    size_t waiting = mirror->changes.count - mirror->head;
    if (mirror->head > waiting) {
        memmove(mirror->changes.items, mirror->changes.items + mirror->head,
                waiting * sizeof *change);
        mirror->changes.count = waiting;
        mirror->head = 0;
    }
    if (waiting == 0)
        mirror->quiet_until = change->index;
    return array_push(&mirror->changes, *change);
}

static void pass_landmark(struct stack_mirror *mirror, enum landmark landmark)
{
    if (landmark == LANDMARK_MAIN_ENTERED) {
        mirror->main_depth++;
        mirror->has_entered_main = true;
        mirror->has_finished = false;
    } else if (landmark == LANDMARK_EXIT_CALLED) {
        mirror->has_finished = true;
    } else if (landmark != LANDMARK_NONE && mirror->main_depth > 0 && --mirror->main_depth == 0) {
        mirror->has_finished |= landmark == LANDMARK_MAIN_RETURNED;
    }
}

static bool apply(struct stack_mirror *mirror, const struct stack_change *change)
{
    struct task *task = &mirror->task;
    pass_landmark(mirror, change->landmark);
    if (change->landmark != LANDMARK_NONE)
        mirror->landmark_index = change->index;
    size_t kept = change->depth - change->has_frame;
    if (task->frames.count > kept)
        task->frames.count = kept;
    // Of a very deep stack that a switch of task brings, only the inner frames are logged.
    while (change->has_frame && task->frames.count < change->depth) {
        if (!array_push(&task->frames, change->frame))
            return false;
        task_top(task)->is_hidden |= task->frames.count < change->depth;
    }
    return true;
}

bool stack_mirror_replay(struct stack_mirror *mirror, uint64_t index)
{
    for (; mirror->head < mirror->changes.count; mirror->head++) {
        const struct stack_change *change = &mirror->changes.items[mirror->head];
        mirror->quiet_until = change->index;
        if (change->index > index)
            return true;
        if (!apply(mirror, change))
            return false;
    }
    mirror->quiet_until = UINT64_MAX;
    return true;
}

void stack_mirror_free(struct stack_mirror *mirror)
{
    free(mirror->changes.items);
    free(mirror->task.frames.items);
}
