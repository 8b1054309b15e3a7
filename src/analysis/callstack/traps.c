#include "analysis/callstack/engine.h"

enum {
    MAX_NESTED_TRAPS = 32 // more, and they cannot be traps that will return
};

// How sure it is that a trap returns to a given task.
enum resume_match {
    MATCH_NONE,
    MATCH_ADDRESS_BUT_NOT_IDENTITY,
    MATCH_IDENTITY,
    MATCH_ADDRESS,
    MATCH_BOTH,
};

static size_t innermost_trap(const struct task *task)
{
    size_t index = task->frames.count - 1;
    while (task->frames.items[index].kind != FRAME_TRAP)
        index--;
    return index;
}

// Closes the innermost trap's frames, and gives where that trap stopped the task.
static struct suspend_point close_trap(struct stacks *stacks, struct task *task)
{
    struct suspend_point suspended = task->internal->traps.items[task->internal->traps.count - 1];
    frames_close(stacks, task, innermost_trap(task), FRAME_RETURNED);
    return suspended;
}

struct flow_node *stacks_omitted_system_call(struct stacks *stacks, const struct flow_node *from)
{
    if (!stacks->options.habits.omits_trapping_instructions)
        return NULL;
    const struct instruction *instruction = &from->instruction;
    const struct task *task = stacks->hart->task;
    uint64_t candidates[2];
    size_t count = 0;
    if (instruction->kind == INSTRUCTION_PLAIN || instruction->is_conditional)
        candidates[count++] = from->pc + instruction->length;
    if (instruction->is_direct)
        candidates[count++] = instruction->target;
    else if (instruction->kind == INSTRUCTION_RETURN)
        candidates[count++] =
            task->frames.items[chain_base(task, task->frames.count)].return_address;
    for (size_t i = 0; i < count; i++) {
        if (candidates[i] && code_peek(stacks->code, candidates[i], from->site->is_thumb).kind ==
                                 INSTRUCTION_SYSTEM_CALL)
            return flow_node_at(stacks, candidates[i]);
    }
    return NULL;
}

static void restart(struct stacks *stacks, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    frames_close(stacks, task, 0, FRAME_UNFINISHED);
    frame_open(stacks, task, &(struct stack_frame){.function = to->function, .home = to->function});
}

static bool leaves_trap(const struct stacks *stacks, const struct flow_node *from)
{
    const struct task *task = stacks->hart->task;
    if (task->internal->traps.count == 0)
        return false;
    return from->instruction.kind == INSTRUCTION_TRAP_RETURN ||
           (isa_info(stacks->code->isa)->handlers_return_normally &&
            from->instruction.kind == INSTRUCTION_RETURN &&
            innermost_trap(task) == chain_base(task, task->frames.count));
}

void trap_enter(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct hart *hart = stacks->hart;
    bool is_interrupt = hart->internal->trap_is_due && hart->internal->trap_is_interrupt;
    struct flow_node *omitted = NULL;
    if (leaves_trap(stacks, from.node) && !from.faulted)
        from = close_trap(stacks, hart->task); // a tail chain: the task never got to run
    else if (!is_interrupt && !from.faulted)
        omitted = stacks_omitted_system_call(stacks, from.node);
    if (omitted && stacks_transfer(stacks, from, omitted))
        from.node = omitted;

    struct task *task = hart->task;
    to->is_vector = true;
    stacks->counts.traps++;
    stacks->counts.inferred_traps += !hart->internal->trap_is_due;
    if (task->internal->traps.count == MAX_NESTED_TRAPS || task->frames.count >= STACKS_MAX_DEPTH) {
        stacks->counts.guesses += task->internal->traps.count + 1;
        restart(stacks, to);
    } else if (array_reserve(&task->frames, 1) && array_push(&task->internal->traps, from)) {
        frame_open(stacks, task,
                   &(struct stack_frame){.function = code_callee(stacks->code, to->site),
                                         .home = to->function,
                                         .call_site = site_of(from),
                                         .kind = FRAME_TRAP});
    } else {
        stacks->internal->failed = true;
    }
}

static enum resume_match match_of(const struct stacks *stacks, const struct task *task,
                                  const struct suspend_point *suspended, uint64_t identity,
                                  const struct flow_node *to)
{
    if (!suspended->node)
        return MATCH_NONE;
    bool is_known = identity && suspended->identity,
         is_same = is_known && identity == suspended->identity;
    if (!suspend_point_leads_to(stacks, task, suspended, to))
        return is_same && !to->site->is_entry ? MATCH_IDENTITY : MATCH_NONE;
    return is_same ? MATCH_BOTH : is_known ? MATCH_ADDRESS_BUT_NOT_IDENTITY : MATCH_ADDRESS;
}

// The parked task that matches best, if better than `match`.
static struct task *best_parked(const struct stacks *stacks, uint64_t identity,
                                const struct flow_node *to, enum resume_match match)
{
    const struct hart *hart = stacks->hart;
    enum resume_match perfect = identity ? MATCH_BOTH : MATCH_ADDRESS;
    struct task *best = NULL;
    for (size_t i = hart->parked.count; match < perfect && i-- > 0;) {
        struct task *task = hart->parked.items[i];
        enum resume_match its = match_of(stacks, task, &task->internal->suspended, identity, to);
        if (its > match) {
            match = its;
            best = task;
        }
    }
    return best;
}

// Applies, at last, the transfer that the running task was stopped in.
static void resume(struct stacks *stacks, struct suspend_point suspended, struct flow_node *to)
{
    struct hart *hart = stacks->hart;
    if (hart->internal->sees_sp_writes)
        suspended.sp = hart->sp;
    if (suspended.faulted && suspended.node == to) {
        hart->internal->is_rerun = to->instruction.kind != INSTRUCTION_SYSTEM_CALL;
        return;
    }
    if (suspended.node->instruction.kind == INSTRUCTION_TRAP_RETURN ||
        !stacks_transfer(stacks, suspended, to))
        stacks_land(stacks, (struct suspend_point){0}, to);
}

static void resume_parked(struct stacks *stacks, struct suspend_point from, struct task *task,
                          struct flow_node *to)
{
    struct suspend_point suspended = task->internal->suspended;
    if (stacks_leave_for(stacks, from, task))
        resume(stacks, suspended, to);
}

void trap_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    uint64_t identity = from.identity;
    enum resume_match match = MATCH_NONE;
    if (task->internal->traps.count > 0) {
        from = close_trap(stacks, task);
        match = match_of(stacks, task, &from, identity, to);
    }
    struct task *other = best_parked(stacks, identity, to, match);
    if (other)
        resume_parked(stacks, from, other, to);
    else if (match != MATCH_NONE)
        resume(stacks, from, to);
    else
        stacks_land(stacks, from, to);
}

bool trap_returns_to(const struct stacks *stacks, const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    return task->internal->traps.count > 0 && !to->is_vector &&
           suspend_point_leads_to(
               stacks, task, &task->internal->traps.items[task->internal->traps.count - 1], to);
}

bool trap_resume_parked(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    // The task may have stopped at a return that is just as unmatched, and would hand back.
    if (to->site->is_entry || stacks->internal->is_resuming)
        return false;
    struct task *task = best_parked(stacks, 0, to, MATCH_NONE);
    stacks->internal->is_resuming = true;
    if (task)
        resume_parked(stacks, from, task, to);
    stacks->internal->is_resuming = false;
    return task != NULL;
}

static bool looks_like_trap(struct stacks *stacks, struct suspend_point from,
                            const struct flow_node *to)
{
    if (to->is_vector || from.faulted || from.node->instruction.kind == INSTRUCTION_SYSTEM_CALL ||
        stacks_omitted_system_call(stacks, from.node))
        return true;
    bool stays = to->function == from.node->function;
    if (to->function->kind != FUNCTION_NAMED)
        return !stays || !to->has_run;
    const struct task *task = stacks->hart->task;
    return !stays &&
           (to->site->is_entry || !stacks_find_function(task, task->frames.count, to->function, 0));
}

void stacks_discontinuity(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    if (trap_returns_to(stacks, to)) {
        trap_return(stacks, from, to);
    } else if (to == stacks->hart->internal->first_node && !to->is_vector &&
               (to->function != from.node->function ||
                from.node->instruction.kind == INSTRUCTION_SYSTEM_CALL)) {
        restart(stacks, to); // a reset, or a new thread with the number of one that has ended
    } else if (looks_like_trap(stacks, from, to)) {
        trap_enter(stacks, from, to);
    } else if (to->function != from.node->function) {
        stacks_land(stacks, from, to); // the trace has a gap
    } else if (to->pc < from.node->pc && from.node->instruction.kind == INSTRUCTION_PLAIN) {
        from.node->branch = to; // a hardware loop
    } else {
        stacks->counts.guesses++;
    }
}
