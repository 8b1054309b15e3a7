// Calls and jumps, and the dispatch of every transfer to its rule.
#include "analysis/callstack/ahead.h"
#include "analysis/callstack/choice.h"

#include <sys/param.h>

enum {
    LARGEST_HAND_MADE_FRAME = 1 << 14 // of a function that calls by a jump, in bytes
};

struct stack_frame stacks_frame_at(struct stacks *stacks, enum frame_kind kind,
                                   const struct site *from, const struct flow_node *to)
{
    return (struct stack_frame){
        .function = kind == FRAME_ROOT ? to->function : code_callee(stacks->code, to->site),
        .home = to->function,
        .call_site = from,
        .kind = kind,
        .began_unseen = kind == FRAME_ROOT && !to->site->is_entry,
    };
}

static enum frame_kind base_kind(const struct task *task)
{
    return returning_frame(task)->kind;
}

bool stacks_leave_for(struct stacks *stacks, struct suspend_point from, struct task *next)
{
    struct task *task = stacks->hart->task;
    enum instruction_kind kind = from.node ? from.node->instruction.kind : INSTRUCTION_UNKNOWN;
    if (task && task->frames.count > 0 && base_kind(task) == FRAME_ROOT && !from.is_by_thread &&
        (kind == INSTRUCTION_RETURN || kind == INSTRUCTION_TRAP_RETURN) &&
        !is_shared_scheduler(stacks, from.node))
        frames_close(stacks, task, 0, FRAME_RETURNED);
    if (task)
        task->internal->suspended = from;
    return task_switch(stacks, next);
}

// Whether a gap has ended in a handler, which now returns to the task that it had interrupted.
static bool returns_after_gap(const struct task *task, struct suspend_point from,
                              const struct flow_node *to)
{
    return task && task->internal->naming == NAMING_INHERITED && from.node &&
           from.node->instruction.kind == INSTRUCTION_TRAP_RETURN && !to->site->is_entry &&
           task->frames.count > 0 && base_kind(task) == FRAME_ROOT;
}

void stacks_start_task(struct stacks *stacks, struct suspend_point from, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    if (returns_after_gap(task, from, to)) {
        stacks->hart->internal->sequel = (struct task_sequel){task->name, task->number};
        frames_close(stacks, task, 0, FRAME_RETURNED);
    }
    // What ran before the program, such as a boot ROM, is not a task of its own.
    if (task && task->frames.count == 1 && task_top(task)->home->kind == FUNCTION_OUTSIDE) {
        frames_close(stacks, task, 0, FRAME_RETURNED);
    } else if (!stacks_leave_for(stacks, from, NULL)) {
        return;
    } else if (from.node && !from.is_by_trap) {
        node_note_switch(from.node, true);
    }
    task_name_at_start(stacks, stacks->hart->task, to);
    struct stack_frame root = stacks_frame_at(stacks, FRAME_ROOT, NULL, to);
    frame_open(stacks, stacks->hart->task, &root);
}

static void mark_setjmp_point(struct stacks *stacks, struct task *task, struct setjmp_point mark)
{
    for (size_t i = task->internal->setjmp_points.count;
         i-- > 0 && task->internal->setjmp_points.items[i].depth == mark.depth;) {
        if (task->internal->setjmp_points.items[i].address == mark.address) {
            task->internal->setjmp_points.items[i] = mark;
            return;
        }
    }
    stacks->internal->failed |= !array_push(&task->internal->setjmp_points, mark);
    task->internal->remembered_depth = MAX(task->internal->remembered_depth, mark.depth);
}

// Opens a frame, and remembers where a call of setjmp returns to.
static inline void enter(struct stacks *stacks, struct task *task, struct stack_frame frame)
{
    if (frame.home->is_setjmp && frame.kind == FRAME_CALL)
        mark_setjmp_point(
            stacks, task,
            (struct setjmp_point){frame.return_address, frame.sp, task->frames.count});
    frame_open(stacks, task, &frame);
}

// The innermost frame is closed, and the new one returns in its place.
static void replace_frame(struct stacks *stacks, struct task *task, const struct flow_node *to)
{
    struct stack_frame old = *task_top(task);
    struct stack_frame frame = stacks_frame_at(stacks, old.kind, old.call_site, to);
    frame.return_address = old.return_address;
    frame.sp = old.sp;
    frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
    enter(stacks, task, frame);
}

static void leave_stub(struct stacks *stacks, struct task *task, const struct flow_node *to)
{
    const struct stack_frame *stub = task_top(task);
    if (stub->kind == FRAME_CALL &&
        (to->site->is_entry || !node_is_named(to) || stub[-1].home != to->function)) {
        replace_frame(stacks, task, to);
        return;
    }
    const struct site *from = stub->call_site;
    frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
    stacks_jump_indirectly(stacks, from, to);
}

// Such a jump will be returned from, so no loop of tail calls passes through it.
static bool is_call_by_hand(const struct stacks *stacks, const struct site *jump)
{
    return map_get(&stacks->internal->calls_by_hand, (uintptr_t)jump);
}

static void tail_call(struct stacks *stacks, struct task *task, const struct site *from,
                      const struct flow_node *to)
{
    size_t base = chain_base(task, task->frames.count), keep = task->frames.count;
    while (keep > base && task->frames.items[keep - 1].home != to->function &&
           !is_call_by_hand(stacks, task->frames.items[keep - 1].call_site))
        keep--;
    bool loops = keep > base && task->frames.items[keep - 1].home == to->function &&
                 !is_call_by_hand(stacks, from);
    if (!loops || to->site->is_entry) {
        struct stack_frame frame = stacks_frame_at(stacks, FRAME_TAIL, from, to);
        frame_open(stacks, task, &frame);
    }
    if (!loops || stacks->internal->failed)
        return;
    if (to->site->is_entry)
        frames_close(stacks, task, task->frames.count - 1, FRAME_LOOPED);
    frames_close(stacks, task, keep, FRAME_RETURNED);
}

static void jump_to_function(struct stacks *stacks, const struct site *from,
                             const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    const struct stack_frame *top = task_top(task);
    bool has_caller = top->kind == FRAME_CALL || top->kind == FRAME_TAIL;
    if (task_is_in_stub(task))
        leave_stub(stacks, task, to);
    else if (task->frames.count == 1 && top->home->kind == FUNCTION_OUTSIDE)
        stacks_start_task(stacks, (struct suspend_point){0}, to);
    else if (stacks->options.drops_tail_callers && has_caller && !to->function->is_stub)
        replace_frame(stacks, task, to);
    else
        tail_call(stacks, task, from, to);
}

void stacks_jump(struct stacks *stacks, const struct site *from, const struct flow_node *to)
{
    if (task_top(stacks->hart->task)->home != to->function)
        jump_to_function(stacks, from, to);
}

void stacks_jump_indirectly(struct stacks *stacks, const struct site *from,
                            const struct flow_node *to)
{
    if (task_top(stacks->hart->task)->home != to->function ||
        (to->site->is_entry && !to->function->is_stub))
        jump_to_function(stacks, from, to);
}

static void call(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct stack_frame frame = stacks_frame_at(stacks, FRAME_CALL, site_of(from), to);
    frame.return_address = node_end(from.node);
    // Stubs that save registers return with the stack pointer moved.
    if (from.sp && !to->function->is_stub)
        frame.sp = from.sp - (uint64_t)from.node->instruction.stack_change;
    if (!to->function->is_setjmp && (to->site->is_entry || !node_is_named(to)))
        to->callee = frame.function;
    enter(stacks, stacks->hart->task, frame);
}

// Calls that only read the PC, Thumb's long jumps, and the call inside a retpoline.
static bool is_jump_in_disguise(const struct stacks *stacks, const struct flow_node *from,
                                const struct flow_node *to)
{
    if (!from->instruction.is_direct || to->site->is_entry || to->function != from->function)
        return false;
    return to->pc == node_end(from) || from->function->is_stub ||
           (from->site->is_thumb && node_is_named(to) &&
            task_top(stacks->hart->task)->home == to->function);
}

// What an indirect transfer to a vector, or to a function that has not run yet, turns out to be.
static enum arrival judge_arrival(struct stacks *stacks, const struct suspend_point *from,
                                  const struct flow_node *to)
{
    if (to->is_vector && !trap_returns_to(stacks, to))
        return from->node->instruction.kind != INSTRUCTION_RETURN &&
                       ahead_judge_arrival(stacks, from) == ARRIVAL_CALL
                   ? ARRIVAL_CALL
                   : ARRIVAL_TRAP;
    enum instruction_kind kind = from->node->instruction.kind;
    if (!to->site->is_entry || (kind != INSTRUCTION_CALL && kind != INSTRUCTION_JUMP))
        return ARRIVAL_UNKNOWN;
    if (from->node->switches_tasks)
        return ahead_judge_switch(stacks, from, to);
    enum arrival arrival = to->has_run || stacks->options.shows_all_traps
                               ? ARRIVAL_UNKNOWN
                               : ahead_judge_arrival(stacks, from);
    // A tail call leaves the stack pointer where the call found it.
    const struct stack_frame *frame = returning_frame(stacks->hart->task);
    bool is_on_other_stack =
        kind == INSTRUCTION_JUMP && !to->has_run && from->sp && frame->sp &&
        (from->sp > frame->sp + SP_TOLERANCE || from->sp + LARGEST_HAND_MADE_FRAME < frame->sp);
    return arrival == ARRIVAL_UNKNOWN && is_on_other_stack ? ARRIVAL_COROUTINE : arrival;
}

// True if the stack pointer lies in the frame of a caller.
static bool has_left_frame(const struct task *task, uint64_t sp)
{
    const struct stack_frame *frame = returning_frame(task);
    return frame->kind == FRAME_CALL && frame->sp && frame->call_site &&
           sp > frame->sp + (uint64_t)frame->call_site->instruction.stack_change;
}

// Landing pads and longjmp go into the middle of a function, and Arm may return by any jump.
static void jump_into_function(struct stacks *stacks, struct suspend_point from,
                               struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    bool stays = to->function == task_top(task)->home, is_named = node_is_named(to);
    if (stays && is_named && has_left_frame(task, from.sp) &&
        return_by_function(stacks, from, to, chain_base(task, task->frames.count), true))
        return;
    if (stays && is_named) {
        bool may_return = isa_info(stacks->code->isa)->any_jump_may_return;
        to->is_jump_target = true;
        if (!may_return)
            flow_link(stacks, from.node, to, false);
        else if (returning_frame(task)->return_address == to->pc)
            return_by_address(stacks, from, to);
    } else if (!stays && base_kind(task) == FRAME_TRAP && trap_returns_to(stacks, to)) {
        trap_return(stacks, from, to);
    } else if (!return_by_address(stacks, from, to)) {
        bool may_land = is_named && !task_is_in_stub(task);
        to->is_jump_target |= stays;
        if (may_land && (return_within_chain(stacks, to, true) ||
                         return_by_function(stacks, from, to, task->frames.count, true)))
            return;
        if (may_land && base_kind(task) != FRAME_ROOT && stacks_call_before(stacks, to)) {
            // A return on a stack that is not known, as to a coroutine from before the trace.
            stacks_guess(stacks, task, task->frames.count - 1);
            stacks_start_task(stacks, from, to);
        } else {
            stacks_jump(stacks, site_of(from), to);
        }
    }
}

static void follow_call(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    const struct stack_frame *top = task_top(stacks->hart->task);
    if (from.node->instruction.may_return && top->kind == FRAME_CALL &&
        top->return_address == to->pc)
        return_by_address(stacks, from, to);
    else if (!is_jump_in_disguise(stacks, from.node, to))
        call(stacks, from, to);
}

static bool is_program_entry(const struct stacks *stacks, const struct site *site)
{
    const struct image *image = site->function->image;
    return image && ((image->entry + image->bias) & stacks->address_mask) == site->pc;
}

// Without the instruction's bytes, only a change of function shows.
static void follow_unknown(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    if (to->function == task_top(task)->home) {
        bool has_length = from.node->instruction.length > 0;
        flow_link(stacks, from.node, to,
                  has_length ? to->pc == node_end(from.node) : !from.node->straight);
    } else if (stacks->calls_are_unknown) {
        struct stack_frame root = stacks_frame_at(stacks, FRAME_ROOT, NULL, to);
        root.began_unseen = true;
        frames_close(stacks, task, 0, FRAME_UNFINISHED);
        frame_open(stacks, task, &root);
    } else if (trap_returns_to(stacks, to)) {
        trap_return(stacks, from, to);
    } else if (return_by_address(stacks, from, to)) {
        return;
    } else if (is_program_entry(stacks, to->site)) {
        stacks_start_task(stacks, from, to);
    } else if (to->site->is_entry || to->function->kind == FUNCTION_NAMELESS) {
        call(stacks, from, to);
    } else if (!return_by_function(stacks, from, to, task->frames.count, true)) {
        stacks_jump(stacks, site_of(from), to);
    }
}

static bool is_likely_target(const struct stacks *stacks, const struct suspend_point *from,
                             const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    return from->node->instruction.kind == INSTRUCTION_RETURN
               ? stacks_expects_return(stacks, task, to)
               : suspend_point_leads_to(stacks, task, from, to);
}

static bool follow_transfer(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    const struct instruction *instruction = &from.node->instruction;
    if (stacks->internal->has_unmarked_threads && !instruction->is_direct &&
        !is_likely_target(stacks, &from, to) && thread_resume(stacks, from, to))
        return true;
    enum arrival arrival =
        instruction->is_direct ? ARRIVAL_UNKNOWN : judge_arrival(stacks, &from, to);
    if (instruction->is_direct ? !stacks_reaches(stacks, instruction->target, to)
                               : arrival == ARRIVAL_TRAP)
        return false;
    stacks_tell_jump(stacks, from.node);
    task_name_at_transfer(stacks, from.node, to);
    if (instruction->kind == INSTRUCTION_RETURN)
        return stacks_return(stacks, from, to);
    if (instruction->kind == INSTRUCTION_TRAP_RETURN ||
        (from.node->ends_task_switch && stacks->hart->task->internal->traps.count > 0)) {
        trap_return(stacks, from, to);
    } else if (arrival == ARRIVAL_COROUTINE) {
        flow_note_switcher(stacks, from.node);
        stacks_start_task(stacks, from, to);
    } else if (instruction->kind == INSTRUCTION_CALL) {
        follow_call(stacks, from, to);
    } else if (!instruction->is_direct && to->site->is_entry) {
        stacks_jump_indirectly(stacks, site_of(from), to);
    } else if (!instruction->is_direct) {
        jump_into_function(stacks, from, to);
    } else if (to->function == from.node->function) {
        flow_link(stacks, from.node, to, false);
    } else {
        stacks_jump(stacks, site_of(from), to);
    }
    return true;
}

bool stacks_transfer(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    enum instruction_kind kind = from.node->instruction.kind;
    if (kind == INSTRUCTION_UNKNOWN) {
        follow_unknown(stacks, from, to);
        return true;
    }
    if (stacks_falls_through(stacks, from, to)) {
        if (to->function == from.node->function && !from.faulted)
            flow_link(stacks, from.node, to, true);
        stacks_jump(stacks, site_of(from), to);
        return true;
    }
    if (to == from.node && kind == INSTRUCTION_PLAIN && !to->instruction.repeats && !from.faulted &&
        (thread_resume(stacks, from, to) || thread_start(stacks, from, to)))
        return true;
    // An instruction may be shown once for each round, as x86's "rep" is, or for each attempt.
    if (kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_SYSTEM_CALL || from.faulted) {
        stacks->hart->internal->is_rerun = to == from.node && kind == INSTRUCTION_PLAIN &&
                                           !to->instruction.repeats &&
                                           stacks->options.habits.shows_failed_attempts;
        return to == from.node;
    }
    return follow_transfer(stacks, from, to);
}
