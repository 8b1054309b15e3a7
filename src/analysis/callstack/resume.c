// Which task goes on when a trap returns.
#include "analysis/callstack/ahead.h"
#include "analysis/callstack/choice.h"

enum {
    LONGEST_SWITCH_ENDING = 32 // instructions after the one that sets the task's stack
};

// How well a task fits the place that a trap returns to.
enum resume_match {
    MATCH_NONE,
    MATCH_ADDRESS_BUT_NOT_STACK,
    MATCH_STACK_ALONE,
    MATCH_ADDRESS,
    MATCH_IDENTITY,
};

// The tasks that fit best so far.
struct resumption {
    const struct suspend_point *from; // the return
    const struct flow_node *to;
    enum resume_match match;
    struct candidates candidates;
};

// After an indirect call or jump, the entry of any function could be next.
static bool fits_any_entry(const struct suspend_point *suspended, const struct flow_node *to)
{
    return to->site->is_entry && (is_at_indirect(suspended, INSTRUCTION_CALL) ||
                                  is_at_indirect(suspended, INSTRUCTION_JUMP));
}

static enum resume_match match_of(const struct stacks *stacks, const struct task *task,
                                  const struct suspend_point *suspended,
                                  const struct resumption *resumption)
{
    const struct suspend_point *from = resumption->from;
    const struct flow_node *to = resumption->to;
    if (!suspended->node)
        return MATCH_NONE;
    bool leads = suspend_point_leads_to(stacks, task, suspended, to), is_entry = to->site->is_entry;
    if (from->identity && suspended->identity) {
        if (from->identity == suspended->identity)
            return leads || !is_entry ? MATCH_IDENTITY : MATCH_NONE;
        return leads && !is_entry ? MATCH_ADDRESS_BUT_NOT_STACK : MATCH_NONE;
    }
    bool knows_sp = from->sp && suspended->sp;
    if (!leads)
        return knows_sp && from->sp == suspended->sp && !is_entry ? MATCH_STACK_ALONE : MATCH_NONE;
    // Elsewhere, an entry is rather the start of a new task.
    uint64_t sp = suspend_point_any_sp(from), its = suspend_point_any_sp(suspended);
    bool is_near = sp && its && address_distance(sp, its) <= SP_TOLERANCE;
    if (is_entry && !is_near &&
        (task->hart != stacks->hart || (knows_sp && stacks->hart->internal->task_count > 1)))
        return MATCH_NONE;
    return knows_sp && from->sp != suspended->sp ? MATCH_ADDRESS_BUT_NOT_STACK : MATCH_ADDRESS;
}

static void consider(const struct stacks *stacks, struct resumption *resumption, struct task *task,
                     const struct suspend_point *suspended)
{
    enum resume_match match = match_of(stacks, task, suspended, resumption);
    if (match == MATCH_NONE || match < resumption->match)
        return;
    struct candidate candidate = {task, task->frames.count, suspend_point_any_sp(suspended)};
    const struct flow_node *node = suspended->node, *to = resumption->to;
    // Its transfer is still to come.
    if (!suspended->is_before_node && to->pc != node->pc && to->pc != node_end(node)) {
        size_t keep =
            node->instruction.kind == INSTRUCTION_RETURN ? stacks_find_return(stacks, task, to) : 0;
        candidate.keep = keep ? keep : candidate.keep;
        candidate.pending_return = node->instruction.kind == INSTRUCTION_CALL ? node_end(node) : 0;
    }
    uint64_t sp = suspend_point_any_sp(resumption->from);
    bool is_proven = match == MATCH_IDENTITY || (sp && sp == candidate.sp);
    if (match > resumption->match) {
        if (task->hart != stacks->hart && resumption->match != MATCH_NONE && !is_proven)
            return;
        candidates_clear(&resumption->candidates);
    }
    resumption->match = match;
    candidates_add(stacks, &resumption->candidates, candidate, sp);
}

// Those that a trap has stopped, or else the others.
static void consider_parked(const struct stacks *stacks, struct resumption *resumption,
                            bool is_by_trap)
{
    struct task *task;
    for (struct parked_cursor at = {0}; (task = stacks_next_parked(stacks, &at));) {
        if (task->internal->suspended.is_by_trap == is_by_trap)
            consider(stacks, resumption, task, &task->internal->suspended);
    }
}

// Another hart may have saved a task for this one to run, and still be in its handler. The task is
// then taken from under that handler, which goes on by itself.
static void take_from_other_hart(struct stacks *stacks, struct resumption *resumption)
{
    struct hart *own = stacks->hart;
    for (size_t i = 0; i < stacks->harts.count && i < MAX_SHARING_HARTS; i++) {
        struct hart *hart = stacks_hart(stacks, i);
        struct task *task = hart->task;
        if (hart == own || !task || task->internal->traps.count != 1 ||
            match_of(stacks, task, task->internal->traps.items, resumption) < MATCH_ADDRESS)
            continue;
        struct event *undecided = stacks->internal->undecided;
        bool is_outside = stacks->is_outside;
        stacks->internal->undecided = NULL;
        stacks_select(stacks, hart);
        stacks_guess(stacks, task, 0);
        task->internal->suspended = trap_close(stacks, task);
        struct stack_frame rest = stacks_frame_at(stacks, FRAME_ROOT, NULL, hart->node);
        rest.began_unseen = true;
        bool is_parked = task_switch(stacks, NULL);
        if (is_parked)
            frame_open(stacks, hart->task, &rest);
        stacks_select(stacks, own);
        stacks->is_outside = is_outside;
        stacks->internal->undecided = undecided;
        if (is_parked)
            consider(stacks, resumption, task, &task->internal->suspended);
        return;
    }
}

// A trace need not say that an instruction faulted. It did if its trap returns to it, and it cannot
// have led to itself.
static bool is_retried(const struct suspend_point *suspended, const struct flow_node *to)
{
    bool runs_once = to->instruction.kind == INSTRUCTION_PLAIN && !to->instruction.repeats &&
                     !suspended->next_pc;
    return suspended->node == to &&
           (suspended->faulted || runs_once || is_at_indirect(suspended, INSTRUCTION_JUMP) ||
            (is_at_indirect(suspended, INSTRUCTION_CALL) && !to->site->is_entry));
}

// Applies, at last, the transfer that the running task was stopped in.
static void resume(struct stacks *stacks, struct suspend_point suspended, uint64_t sp,
                   struct flow_node *to)
{
    suspended.sp = sp ? sp : suspended.sp;
    suspended.near_sp = 0;
    suspended.is_by_trap = suspended.is_by_thread = false;
    if (suspended.is_before_node ||
        (suspended.node->is_delay_slot && suspended.node->partner == to))
        return;
    if (is_retried(&suspended, to)) {
        stacks->hart->internal->is_rerun = to->instruction.kind != INSTRUCTION_SYSTEM_CALL;
        return;
    }
    if (suspended.node->instruction.kind == INSTRUCTION_TRAP_RETURN ||
        !stacks_transfer(stacks, suspended, to))
        stacks_land(stacks, (struct suspend_point){0}, to);
}

// `own` is where the running task has stopped.
static void resume_chosen(struct stacks *stacks, struct resumption *resumption,
                          struct suspend_point own, struct flow_node *to)
{
    uint64_t guesses = stacks->counts.guesses, sp = suspend_point_any_sp(resumption->from);
    struct candidate chosen = candidates_choose(stacks, &resumption->candidates, resumption->from);
    bool stays = chosen.task == stacks->hart->task;
    struct suspend_point suspended = stays ? own : chosen.task->internal->suspended;
    bool is_near = sp && chosen.sp && address_distance(sp, chosen.sp) <= SP_TOLERANCE;
    // It may as well be a task that has not been seen yet.
    bool is_weak = resumption->match == MATCH_ADDRESS_BUT_NOT_STACK ||
                   (resumption->match == MATCH_ADDRESS && fits_any_entry(&suspended, to));
    if (is_weak && !is_near && stacks->hart->internal->task_count > 1 &&
        guesses == stacks->counts.guesses)
        stacks_guess(stacks, chosen.task, 0);
    if (stays || stacks_leave_for(stacks, own, chosen.task))
        resume(stacks, suspended, resumption->from->sp, to);
}

void trap_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct hart *hart = stacks->hart;
    struct task *task = hart->task;
    struct resumption resumption = {&from, to};
    struct suspend_point own = from;
    bool is_in_trap = task->internal->traps.count > 0;
    bool was_inferred = is_in_trap && trap_cause_of(task)->is_inferred;
    if (is_in_trap)
        own = trap_close(stacks, task);
    if (is_in_trap && is_shared_scheduler(stacks, own.node)) { // it had given way already
        own = (struct suspend_point){from.node, .restored = own.restored};
        is_in_trap = false;
    }
    bool is_restored = own.restored, has_new_stack = own.has_new_stack;
    from.identity = is_restored ? own.restored : from.identity;
    own.restored = 0;
    own.has_new_stack = false;
    if (is_in_trap)
        consider(stacks, &resumption, task, &own);
    if (resumption.match == MATCH_NONE || has_new_stack || !hart->internal->switches_set_stack)
        consider_parked(stacks, &resumption, true);
    // A longjmp or a switch of coroutines may have been under way, and can go anywhere.
    bool may_go_anywhere =
        is_in_trap && !is_restored &&
        (is_at_indirect(&own, INSTRUCTION_RETURN) || is_at_indirect(&own, INSTRUCTION_JUMP));
    if (resumption.match < MATCH_ADDRESS && !may_go_anywhere)
        consider_parked(stacks, &resumption, false);
    if (resumption.match == MATCH_NONE && !to->site->is_entry)
        take_from_other_hart(stacks, &resumption);
    // The end of a signal starts no task, so an entry is that of a handler which was due as well.
    bool ends_signal = from.node->instruction.kind == INSTRUCTION_SYSTEM_CALL;
    if (resumption.match != MATCH_NONE) {
        resume_chosen(stacks, &resumption, own, to);
    } else if (is_in_trap && to->site->is_entry && !is_restored &&
               ((ends_signal && !may_go_anywhere) ||
                (!stacks->options.shows_all_traps && ahead_resumes_at(stacks, &own)))) {
        own.has_new_stack = has_new_stack;
        trap_enter(stacks, own, to); // a tail chain
    } else if (may_go_anywhere && (!to->site->is_entry || ends_signal || own.node->switches_tasks ||
                                   returning_frame(task)->kind == FRAME_TRAP)) {
        resume(stacks, own, from.sp, to);
    } else {
        uint64_t guesses = stacks->counts.guesses;
        node_note_switch(from.node, true);
        stacks_land(stacks, own, to);
        // A fault in mid-range, perhaps: the rest of that range was counted, and never ran.
        if (was_inferred && hart->task == task && guesses == stacks->counts.guesses)
            stacks_guess(stacks, task, task->frames.count - 1);
    }
    hart->internal->switches_set_stack |= has_new_stack && hart->task != task;
}

// A switch may end in a jump through any register, which then is no tail call.
static void find_end_of_switch(struct stacks *stacks, const struct flow_node *node)
{
    uint64_t pc = node_end(node);
    for (size_t i = 0; i < LONGEST_SWITCH_ENDING; i++) {
        struct instruction next = code_peek(stacks->code, pc, node->site->is_thumb);
        if (next.kind != INSTRUCTION_PLAIN) {
            struct flow_node *end =
                next.kind == INSTRUCTION_JUMP && !next.is_direct ? flow_node_at(stacks, pc) : NULL;
            if (end) {
                end->ends_task_switch = true;
                flow_note_switcher(stacks, end);
            }
            return;
        }
        pc += next.length;
    }
}

void trap_note_new_stack(struct stacks *stacks, const struct flow_node *node)
{
    const struct task *task = stacks->hart->task;
    if (!node->has_run)
        find_end_of_switch(stacks, node);
    if (task->internal->traps.count > 0)
        task->internal->traps.items[0].has_new_stack = true;
}

bool trap_resume_parked(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    // The task may have stopped at a return that is just as unmatched, and would hand back.
    if (stacks->internal->is_resuming || stacks->internal->parked_count == 0)
        return false;
    struct suspend_point anonymous = from;
    anonymous.identity = 0;
    struct resumption resumption = {&anonymous, to};
    consider_parked(stacks, &resumption, true);
    if (resumption.match == MATCH_NONE)
        return false;
    stacks->internal->is_resuming = true;
    resume_chosen(stacks, &resumption, from, to);
    stacks->internal->is_resuming = false;
    return true;
}

void stacks_note_context(struct stacks *stacks, uint64_t address, bool is_restore)
{
    struct task *task = stacks->hart->task;
    rtos_note_context(stacks, address, is_restore);
    if (!task || task->internal->traps.count == 0)
        return;
    struct suspend_point *own = innermost_suspension(task);
    if (is_restore) {
        own->restored = address;
    } else if (!own->restored) {
        own->identity = address;
    } else {
        // After a tail chain, what is saved is the task that was loaded and never got to run.
        struct task *other;
        for (struct parked_cursor at = {0}; (other = stacks_next_parked(stacks, &at));) {
            if (other->internal->suspended.identity == own->restored)
                other->internal->suspended.identity = address;
        }
        own->identity = own->identity == own->restored ? address : own->identity;
        own->restored = address;
    }
}
