// Threads, or the processes of a fork, that take turns on one hart without any mark. Each becomes a
// task, which is parked as if an interrupt had stopped it.
#include "analysis/callstack/ahead.h"

enum {
    LONGEST_SYSTEM_CALL = 4 // bytes
};

// A new thread or process begins where its parent has already gone on from the system call.
static bool follows_system_call(struct stacks *stacks, const struct flow_node *to)
{
    for (unsigned length = 2; to->has_run && length <= LONGEST_SYSTEM_CALL; length += 2) {
        struct instruction before = code_peek(stacks->code, to->pc - length, to->site->is_thumb);
        if (before.kind != INSTRUCTION_SYSTEM_CALL || before.length != length)
            continue;
        const struct flow_node *call = flow_node_at(stacks, to->pc - length);
        return call && call->straight == to;
    }
    return false;
}

static struct suspend_point preempted_at(struct suspend_point from)
{
    from.is_by_trap = from.is_by_thread = true;
    from.sp = from.near_sp = 0; // what the trace shows next is the other's
    return from;
}

// The child of a fork has its parent's callers, which show only as it returns to each.
static bool returns_to_unseen(const struct task *task, const struct suspend_point *point)
{
    return point->node && is_at_indirect(point, INSTRUCTION_RETURN) &&
           returning_frame(task)->began_unseen;
}

bool thread_resume(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    if (!stacks->internal->has_unmarked_threads || to->is_vector)
        return false;
    if (trap_resume_parked(stacks, preempted_at(from), to))
        return true;
    struct hart *hart = stacks->hart;
    if (returns_to_unseen(hart->task, &from) || !stacks_call_before(stacks, to))
        return false;
    for (size_t i = hart->parked.count; i-- > 0;) {
        struct task *task = hart->parked.items[i];
        if (!returns_to_unseen(task, &task->internal->suspended))
            continue;
        if (stacks_leave_for(stacks, preempted_at(from), task))
            return_from_root(stacks, to);
        return true;
    }
    return false;
}

// Where two threads ran the same code, one may have been lost. It may go on at an entry too, and if
// that were taken for a signal's handler, every later switch to it would be a trap.
static bool may_be_lost_thread(struct stacks *stacks, const struct suspend_point *from,
                               const struct flow_node *to)
{
    return (to->has_run || !to->site->is_entry) && !ahead_resumes_at(stacks, from);
}

bool thread_start(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    if (to->is_vector || !(stacks->internal->has_unmarked_threads
                               ? may_be_lost_thread(stacks, &from, to)
                               : !to->site->is_entry && follows_system_call(stacks, to)))
        return false;
    // Either of the two may be the parent, so the callers of both are in doubt.
    stacks->internal->has_unmarked_threads = true;
    stacks_guess(stacks, stacks->hart->task, 0);
    stacks_start_task(stacks, preempted_at(from), to);
    return true;
}
