// Transfers into a frame that is already open: returns, longjmp, exceptions and coroutines.
#include "analysis/callstack/ahead.h"
#include "analysis/callstack/choice.h"

enum {
    DEEPEST_UNWINDER = 8 // frames of the run-time library above the one that threw
};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text_of(name), *prefixes))
        prefixes++;
    return *prefixes;
}

// Whether the call that opened the frame was to one of these, be it through a PLT.
static bool is_call_of(struct stacks *stacks, const struct stack_frame *frame,
                       const char *const *names)
{
    const struct site *site = frame->call_site;
    if (frame->kind != FRAME_CALL || starts_with_any(frame->function->name, names))
        return frame->kind == FRAME_CALL;
    if (frame->function->kind == FUNCTION_NAMED || !site || !site->instruction.is_direct)
        return false;
    const struct function *stub = functions_at(&stacks->code->functions, site->instruction.target);
    return stub && starts_with_any(stub->name, names);
}

// False if the frame under this callee can never run again: it has left by a tail call, or has
// cleaned up and passed an exception on.
static bool may_go_on(struct stacks *stacks, const struct stack_frame *callee)
{
    static const char *const resumers[] = {"_Unwind_Resume", "__cxa_end_cleanup", NULL};
    return callee->kind != FRAME_TAIL && !is_call_of(stacks, callee, resumers);
}

static bool is_throwing(struct stacks *stacks, const struct task *task)
{
    static const char *const throwers[] = {"_Unwind_", "__cxa_throw", "__cxa_rethrow",
                                           "__cxa_end_cleanup", NULL};
    for (size_t i = 0; i < DEEPEST_UNWINDER && i < task->frames.count; i++) {
        if (is_call_of(stacks, task_top(task) - i, throwers))
            return true;
    }
    return false;
}

// Goes on in a task's frame.
static void unwind(struct stacks *stacks, struct suspend_point from, struct task *task, size_t keep,
                   const struct flow_node *to)
{
    if (task != stacks->hart->task) {
        if (from.node && !from.is_by_trap && !task->internal->suspended.is_by_trap)
            flow_note_switcher(stacks, from.node);
        if (!stacks_leave_for(stacks, from, task))
            return;
    }
    bool is_return = keep >= chain_base(task, task->frames.count) &&
                     (keep == task->frames.count || task->frames.items[keep].kind != FRAME_TRAP);
    stacks->counts.unwinds += !is_return;
    frames_close(stacks, task, keep, is_return ? FRAME_RETURNED : FRAME_UNWOUND);
    stacks_jump(stacks, site_of(from), to);
}

// The frames that expect a return to `to`: the next to return, and those that called setjmp there.
static void add_expected(struct stacks *stacks, struct candidates *candidates, struct task *task,
                         const struct suspend_point *from, const struct flow_node *to)
{
    uint64_t sp = suspend_point_any_sp(from), near_sp = from->sp ? 0 : task->internal->near_sp;
    bool was_preempted = task != stacks->hart->task && task->internal->suspended.is_by_trap;
    if (!was_preempted && stacks_expects_return(stacks, task, to)) {
        const struct stack_frame *frame = returning_frame(task);
        size_t keep = (size_t)(frame - task->frames.items);
        candidates_add(stacks, candidates,
                       (struct candidate){task, keep, frame->sp ? frame->sp : near_sp}, sp);
        return;
    }
    for (size_t i = task->internal->setjmp_points.count; i-- > 0;) {
        const struct setjmp_point *point = &task->internal->setjmp_points.items[i];
        if (point->address == to->pc &&
            !candidates_add(stacks, candidates, (struct candidate){task, point->depth, point->sp},
                            sp) &&
            (!point->sp || point->sp >= sp))
            return;
    }
}

// The frames whose pending call returns to `to`, though it has not ended.
static void add_outer_returns(struct stacks *stacks, struct candidates *candidates,
                              struct task *task, uint64_t sp, const struct flow_node *to)
{
    size_t depth = task->frames.count;
    if (task == stacks->hart->task)
        depth = chain_base(task, depth); // that frame is for add_expected
    for (size_t i = search_start(task, depth, to->pc); i-- > 1;) {
        const struct stack_frame *frame = &task->frames.items[i];
        if (frame->kind != FRAME_CALL || frame->return_address != to->pc ||
            !may_go_on(stacks, frame))
            continue;
        // An exception stops first at the innermost of several equal calls.
        if ((!candidates_add(stacks, candidates, (struct candidate){task, i, frame->sp}, sp) &&
             (!frame->sp || frame->sp >= sp)) ||
            (!sp && is_throwing(stacks, task)))
            return;
    }
}

// A jump that was taken for a tail call has come back, so it was a switch to a coroutine.
static bool was_coroutine(const struct suspend_point *from, struct candidate chosen)
{
    const struct task *task = chosen.task;
    return chosen.keep + 2 < task->frames.count &&
           task->frames.items[chosen.keep + 1].kind == FRAME_TAIL &&
           task->frames.items[chosen.keep + 1].call_site == site_of(*from);
}

// A function returns from an outer call of itself, so it had jumped there unseen. GCC's
// __builtin_longjmp does that, and looks like the jump of a `switch`.
static bool had_left_frames(const struct suspend_point *from, struct candidate chosen)
{
    const struct task *task = chosen.task;
    return from->node->instruction.kind == INSTRUCTION_RETURN &&
           chosen.keep < chain_base(task, task->frames.count) &&
           task->frames.items[chosen.keep].home == from->node->function;
}

bool return_by_address(struct stacks *stacks, struct suspend_point from, const struct flow_node *to)
{
    struct task *task = stacks->hart->task, *other;
    struct candidates candidates;
    candidates_clear(&candidates);
    add_expected(stacks, &candidates, task, &from, to);
    if (candidates.count == 1 && stacks_expects_return(stacks, task, to) &&
        (from.sp && candidates.items[0].sp ? from.sp == candidates.items[0].sp
                                           : !(from.node && from.node->switches_tasks))) {
        unwind(stacks, from, task, candidates.items[0].keep, to);
        return true;
    }
    for (struct parked_cursor at = {0}; (other = stacks_next_parked(stacks, &at));)
        add_expected(stacks, &candidates, other, &from, to);
    bool is_expected = candidates.count > 0;
    if (!is_expected || from.sp)
        add_outer_returns(stacks, &candidates, task, from.sp, to);
    // The processes of a fork return to the same callers, each on its own stack.
    bool is_stray = candidates.count == 0 && !stacks->internal->has_unmarked_threads;
    for (size_t i = stacks->hart->parked.count; is_stray && i-- > 0;)
        add_outer_returns(stacks, &candidates, stacks->hart->parked.items[i], from.sp, to);
    if (candidates.count == 0)
        return false;

    uint64_t guesses = stacks->counts.guesses;
    struct candidate chosen = candidates_choose(stacks, &candidates, &from);
    bool is_far = from.sp && chosen.sp && address_distance(from.sp, chosen.sp) > SP_TOLERANCE &&
                  (chosen.task != task || (from.node && from.node->switches_tasks));
    // A function that returns to another task's caller was no task of its own.
    bool was_no_task = chosen.task != task && returning_frame(task)->kind == FRAME_ROOT &&
                       task_top(task)->kind == FRAME_ROOT && !task_top(task)->began_unseen &&
                       from.node && from.node->instruction.kind == INSTRUCTION_RETURN &&
                       !is_shared_scheduler(stacks, from.node);
    bool was_switch = chosen.task == task && from.node && was_coroutine(&from, chosen);
    if (was_switch)
        flow_note_switcher(stacks, from.node);
    bool is_late = chosen.task == task && from.node && had_left_frames(&from, chosen);
    if ((is_stray || is_far || was_no_task || was_switch || is_late) &&
        guesses == stacks->counts.guesses) {
        frames_doubt(stacks, task, chosen.task == task ? chosen.keep - 1 : 0);
        stacks_guess(stacks, chosen.task, chosen.keep - 1);
    }
    unwind(stacks, from, chosen.task, chosen.keep, to);
    return true;
}

static bool has_call_site(const struct candidates *candidates, const struct task *task,
                          const struct site *site)
{
    for (size_t i = 0; i < candidates->count; i++) {
        size_t keep = candidates->items[i].keep;
        if (candidates->items[i].task == task && keep < task->frames.count &&
            task->frames.items[keep].call_site == site)
            return true;
    }
    return false;
}

// The frames of a function, among the first `depth`, that can still run.
static void add_frames_of(struct stacks *stacks, struct candidates *candidates, struct task *task,
                          size_t depth, const struct function *home, uint64_t sp)
{
    // Equal calls have the same handlers, so an exception stops at the innermost or at none.
    bool skips_equal_calls = !sp && task == stacks->hart->task && is_throwing(stacks, task);
    for (size_t seen = 0; (depth = task_find_function(task, depth, home)) > 0; depth--) {
        const struct stack_frame *callee = &task->frames.items[depth];
        bool is_top = depth == task->frames.count;
        if (!is_top && !may_go_on(stacks, callee))
            continue;
        struct candidate candidate = {task, depth, is_top ? 0 : callee->sp};
        if (!is_top && skips_equal_calls && has_call_site(candidates, task, callee->call_site)) {
            if (++seen == SHALLOW_FRAMES)
                return;
        } else if (!candidates_add(stacks, candidates, candidate, sp) &&
                   (!candidate.sp || candidate.sp >= sp)) {
            return;
        }
    }
}

bool return_by_function(struct stacks *stacks, struct suspend_point from,
                        const struct flow_node *to, size_t depth, bool is_explained)
{
    struct hart *hart = stacks->hart;
    struct task *task = hart->task;
    struct candidates candidates;
    candidates_clear(&candidates);
    add_frames_of(stacks, &candidates, task, depth, to->function, from.sp);
    bool stays = candidates.count > 0 && is_throwing(stacks, task);
    for (size_t i = hart->parked.count; !stays && node_is_named(to) && i-- > 0;) {
        struct task *other = hart->parked.items[i];
        add_frames_of(stacks, &candidates, other, other->frames.count, to->function, from.sp);
    }
    if (candidates.count == 0) {
        candidates.items[candidates.count++] =
            (struct candidate){task, task_find_function(task, depth, to->function)};
        if (candidates.items[0].keep == 0)
            return false;
        is_explained = false;
    }
    uint64_t guesses = stacks->counts.guesses;
    struct candidate chosen = candidates_choose(stacks, &candidates, &from);
    // Code without symbols has no frames to tell apart, and a run may have frames from before the
    // trace.
    is_explained &= node_is_named(to) && (chosen.task == task || !from.is_by_trap);
    if (!is_explained && guesses == stacks->counts.guesses)
        stacks_guess(stacks, chosen.task, chosen.keep - 1);
    unwind(stacks, from, chosen.task, chosen.keep, to);
    return true;
}

void stacks_land(struct stacks *stacks, struct suspend_point from, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    if (task_top(task)->home == to->function && !to->site->is_entry) {
        if (stacks->hart->parked.count > 0)
            stacks_guess(stacks, task, task->frames.count - 1);
    } else if (to->site->is_entry ||
               !return_by_function(stacks, from, to, task->frames.count, false)) {
        stacks_start_task(stacks, from, to);
    }
}

void return_from_root(struct stacks *stacks, const struct flow_node *to)
{
    const struct site *call_site = stacks_call_before(stacks, to);
    struct task *task = stacks->hart->task;
    if (to->function != task_top(task)->home || (call_site && node_is_named(to)))
        stacks_root_found(stacks, task, stacks_frame_at(stacks, FRAME_ROOT, NULL, to), call_site);
}

bool return_within_chain(struct stacks *stacks, const struct flow_node *to, bool is_jump)
{
    struct task *task = stacks->hart->task;
    size_t base = chain_base(task, task->frames.count), keep = task->frames.count - 1;
    while (keep > base && task->frames.items[keep - 1].home != to->function)
        keep--;
    // After a call, the address is that of a caller from before the trace.
    if (keep == base || (task->frames.items[base].began_unseen && stacks_call_before(stacks, to)))
        return false;
    uintptr_t jump = (uintptr_t)task->frames.items[keep].call_site;
    if (!is_jump)
        stacks->internal->failed |= !map_put(&stacks->internal->calls_by_hand, jump, true);
    frames_close(stacks, task, keep, FRAME_RETURNED);
    return true;
}

// False if a trap came between.
static bool return_to_entry(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    enum arrival arrival = from.node->switches_tasks ? ahead_judge_switch(stacks, &from, to)
                                                     : ahead_judge_arrival(stacks, &from);
    if (arrival == ARRIVAL_TRAP && !stacks->options.shows_all_traps)
        return false;
    if (arrival == ARRIVAL_CALL) {
        stacks_jump_indirectly(stacks, site_of(from), to);
        return true;
    }
    if (returning_frame(stacks->hart->task)->kind == FRAME_CALL)
        flow_note_switcher(stacks, from.node);
    stacks_start_task(stacks, from, to);
    return true;
}

static bool unmatched_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    size_t base = chain_base(task, task->frames.count);
    enum frame_kind kind = task->frames.items[base].kind;
    if (task_is_in_stub(task)) { // out of a retpoline, or past the table of a Thumb switch
        stacks_jump_indirectly(stacks, site_of(from), to);
        return true;
    }
    if (!to->site->is_entry && return_within_chain(stacks, to, false))
        return true;
    if (kind == FRAME_TRAP) {
        // Another signal may come before the trampoline of this one.
        if (to->site->is_entry && !stacks->options.shows_all_traps &&
            !is_signal_trampoline(stacks, to) && ahead_judge_arrival(stacks, &from) == ARRIVAL_TRAP)
            return false;
        innermost_suspension(task)->is_in_trampoline = true;
        stacks_jump(stacks, site_of(from), to);
        return true;
    }
    if (to->site->is_entry)
        return return_to_entry(stacks, from, to);
    if (trap_resume_parked(stacks, from, to) ||
        (!stacks_call_before(stacks, to) && thread_start(stacks, from, to)))
        return true;
    if (kind == FRAME_CALL && node_is_named(to) &&
        return_by_function(stacks, from, to, base,
                           is_throwing(stacks, task) || stacks_call_before(stacks, to)))
        return true;
    if (ahead_faults(stacks)) { // the return address was overwritten
        stacks_jump(stacks, site_of(from), to);
    } else if (kind == FRAME_ROOT) {
        return_from_root(stacks, to);
    } else if (node_is_named(to) || !return_by_function(stacks, from, to, base, false)) {
        stacks_guess(stacks, task, base);
        if (to->function != task_top(task)->home)
            stacks_start_task(stacks, from, to);
    }
    return true;
}

// On Cortex-M a handler is an ordinary function.
static bool ends_trap(const struct stacks *stacks, const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    if (returning_frame(task)->kind != FRAME_TRAP)
        return false;
    const struct suspend_point *suspended = innermost_suspension(task);
    bool returns_normally = isa_info(stacks->code->isa)->handlers_return_normally;
    if (!trap_returns_to(stacks, to))
        return returns_normally && !is_signal_trampoline(stacks, to);
    return !(is_at_indirect(suspended, INSTRUCTION_CALL) ||
             is_at_indirect(suspended, INSTRUCTION_JUMP)) ||
           (returns_normally && !is_signal_trampoline(stacks, to));
}

// The scheduler ends the handler, and goes to a task that gave way by a call.
static void return_from_scheduler(struct stacks *stacks, struct suspend_point from,
                                  struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    struct suspend_point own = trap_close(stacks, task);
    if (!return_by_address(stacks, from, to))
        stacks_land(stacks, own, to);
    else if (stacks->hart->task != task && !is_shared_scheduler(stacks, own.node))
        task->internal->suspended = own;
}

bool stacks_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    if (stacks->hart->task->internal->traps.count == 1 && is_shared_scheduler(stacks, from.node)) {
        return_from_scheduler(stacks, from, to);
        return true;
    }
    if (ends_trap(stacks, to)) {
        trap_return(stacks, from, to);
        return true;
    }
    return return_by_address(stacks, from, to) ||
           (!stacks_omitted_system_call(stacks, from.node) && unmatched_return(stacks, from, to));
}
