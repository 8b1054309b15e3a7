#include "analysis/callstack/engine.h"

enum {
    LONGEST_CALL = 7 // in bytes
};

static struct stack_frame frame_at(struct stacks *stacks, enum frame_kind kind,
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

static bool is_named(const struct flow_node *node)
{
    return node->function->kind == FUNCTION_NAMED;
}

static bool is_in_stub(const struct task *task)
{
    return task_top(task)->is_hidden && task_top(task)->function->is_stub;
}

static enum frame_kind base_kind(const struct task *task)
{
    return task->frames.items[chain_base(task, task->frames.count)].kind;
}

bool stacks_leave_for(struct stacks *stacks, struct suspend_point from, struct task *next)
{
    struct task *task = stacks->hart->task;
    enum instruction_kind kind = from.node ? from.node->instruction.kind : INSTRUCTION_UNKNOWN;
    if (task && task->frames.count > 0 && base_kind(task) == FRAME_ROOT &&
        (kind == INSTRUCTION_RETURN || kind == INSTRUCTION_TRAP_RETURN))
        frames_close(stacks, task, 0, FRAME_RETURNED);
    if (task)
        task->internal->suspended = from;
    return task_switch(stacks, next);
}

void stacks_start_task(struct stacks *stacks, struct suspend_point from, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    // What ran before the program, such as a boot ROM, is not a task of its own.
    if (task && task->frames.count == 1 && task_top(task)->home->kind == FUNCTION_OUTSIDE)
        frames_close(stacks, task, 0, FRAME_RETURNED);
    else if (!stacks_leave_for(stacks, from, NULL))
        return;
    struct stack_frame root = frame_at(stacks, FRAME_ROOT, NULL, to);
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
    struct stack_frame frame = frame_at(stacks, old.kind, old.call_site, to);
    frame.return_address = old.return_address;
    frame.sp = old.sp;
    frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
    enter(stacks, task, frame);
}

static void leave_stub(struct stacks *stacks, struct task *task, const struct flow_node *to)
{
    const struct stack_frame *stub = task_top(task);
    if (stub->kind == FRAME_CALL &&
        (to->site->is_entry || !is_named(to) || stub[-1].home != to->function)) {
        replace_frame(stacks, task, to);
        return;
    }
    const struct site *from = stub->call_site;
    frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
    stacks_jump(stacks, from, to);
}

static void tail_call(struct stacks *stacks, struct task *task, const struct site *from,
                      const struct flow_node *to)
{
    size_t base = chain_base(task, task->frames.count), keep = task->frames.count;
    while (keep > base && task->frames.items[keep - 1].home != to->function)
        keep--;
    bool loops = keep > base;
    if (!loops || to->site->is_entry) {
        struct stack_frame frame = frame_at(stacks, FRAME_TAIL, from, to);
        frame_open(stacks, task, &frame);
    }
    if (!loops || stacks->internal->failed)
        return;
    if (to->site->is_entry)
        frames_close(stacks, task, task->frames.count - 1, FRAME_LOOPED);
    frames_close(stacks, task, keep, FRAME_RETURNED);
}

void stacks_jump(struct stacks *stacks, const struct site *from, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    const struct stack_frame *top = task_top(task);
    if (top->home == to->function)
        return;
    bool has_caller = top->kind == FRAME_CALL || top->kind == FRAME_TAIL;
    if (is_in_stub(task))
        leave_stub(stacks, task, to);
    else if (task->frames.count == 1 && top->home->kind == FUNCTION_OUTSIDE)
        stacks_start_task(stacks, (struct suspend_point){0}, to);
    else if (stacks->options.drops_tail_callers && has_caller && !to->function->is_stub)
        replace_frame(stacks, task, to);
    else
        tail_call(stacks, task, from, to);
}

static void call(struct stacks *stacks, struct suspend_point from, const struct flow_node *to)
{
    const struct instruction *instruction = &from.node->instruction;
    struct stack_frame frame = frame_at(stacks, FRAME_CALL, from.node->site, to);
    frame.return_address = from.node->pc + instruction->length;
    // Stubs that save registers return with the stack pointer moved.
    if (from.sp && !to->function->is_stub)
        frame.sp = from.sp - (uint64_t)instruction->stack_change;
    enter(stacks, stacks->hart->task, frame);
}

// Calls that only read the PC, Thumb's long jumps, and the call inside a retpoline.
static bool is_jump_in_disguise(const struct stacks *stacks, const struct flow_node *from,
                                const struct flow_node *to)
{
    if (!from->instruction.is_direct || to->site->is_entry || to->function != from->function)
        return false;
    return to->pc == from->pc + from->instruction.length || from->function->is_stub ||
           (from->site->is_thumb && is_named(to) &&
            task_top(stacks->hart->task)->home == to->function);
}

// Goes on in a task's frame. False for a `keep` of 0.
static bool unwind(struct stacks *stacks, struct suspend_point from, struct task *task, size_t keep,
                   const struct flow_node *to)
{
    if (keep == 0)
        return false;
    if (task != stacks->hart->task && !stacks_leave_for(stacks, from, task))
        return true;
    bool is_return = keep >= chain_base(task, task->frames.count) &&
                     (keep == task->frames.count || task->frames.items[keep].kind != FRAME_TRAP);
    stacks->counts.unwinds += !is_return;
    frames_close(stacks, task, keep, is_return ? FRAME_RETURNED : FRAME_UNWOUND);
    stacks_jump(stacks, site_of(from), to);
    return true;
}

static bool return_by_address(struct stacks *stacks, struct suspend_point from,
                              const struct flow_node *to)
{
    struct hart *hart = stacks->hart;
    if (unwind(stacks, from, hart->task, stacks_find_return(stacks, hart->task, to, from.sp), to))
        return true;
    for (size_t i = hart->parked.count; i-- > 0;) {
        struct task *task = hart->parked.items[i];
        if (unwind(stacks, from, task, stacks_find_return(stacks, task, to, from.sp), to))
            return true;
    }
    // A function may leave the stack pointer changed, as x86's "ret n" does.
    return from.sp &&
           unwind(stacks, from, hart->task, stacks_find_return(stacks, hart->task, to, 0), to);
}

// `depth` is how many of the running task's frames can be meant.
static bool return_by_function(struct stacks *stacks, struct suspend_point from,
                               const struct flow_node *to, size_t depth)
{
    struct hart *hart = stacks->hart;
    bool found = unwind(stacks, from, hart->task,
                        stacks_find_function(hart->task, depth, to->function, from.sp), to);
    for (size_t i = hart->parked.count; !found && is_named(to) && i-- > 0;) {
        struct task *task = hart->parked.items[i];
        found = unwind(stacks, from, task,
                       stacks_find_function(task, task->frames.count, to->function, 0), to);
    }
    stacks->counts.guesses += found;
    return found;
}

void stacks_land(struct stacks *stacks, struct suspend_point from, const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    if (task_top(task)->home == to->function)
        return;
    if (to->site->is_entry || !return_by_function(stacks, from, to, task->frames.count))
        stacks_start_task(stacks, from, to);
}

// The call that returns to the instruction, if the ELF file shows one.
static const struct site *call_before(struct stacks *stacks, const struct flow_node *to)
{
    for (unsigned length = 2; length <= LONGEST_CALL; length++) {
        struct instruction before = code_peek(stacks->code, to->pc - length, to->site->is_thumb);
        if (before.kind == INSTRUCTION_CALL && before.length == length)
            return code_site(stacks->code, to->pc - length);
    }
    return NULL;
}

// The root returns, so the trace began in the middle of the run.
static void return_from_root(struct stacks *stacks, struct suspend_point from,
                             const struct flow_node *to)
{
    const struct site *call_site = call_before(stacks, to);
    struct task *task = stacks->hart->task;
    if (to->function == task_top(task)->home && (!call_site || !is_named(to)))
        return;
    if (to->site->is_entry)
        stacks_start_task(stacks, from, to);
    else
        stacks_root_found(stacks, task, frame_at(stacks, FRAME_ROOT, NULL, to), call_site);
}

static void unmatched_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    size_t base = chain_base(task, task->frames.count);
    enum frame_kind kind = task->frames.items[base].kind;
    if (kind == FRAME_TRAP || is_in_stub(task)) {
        // To a signal's trampoline; or out of a retpoline, or past the table of a Thumb switch.
        stacks_jump(stacks, site_of(from), to);
    } else if (trap_resume_parked(stacks, from, to)) {
        return;
    } else if (to->site->is_entry) {
        stacks_start_task(stacks, from, to);
    } else if (kind == FRAME_ROOT) {
        return_from_root(stacks, from, to);
    } else if (!return_by_function(stacks, from, to, base)) {
        stacks->counts.guesses++;
        if (to->function != task_top(task)->home)
            stacks_start_task(stacks, from, to);
    }
}

// Linux on Arm has a signal's handler return to "mov r7, #sigreturn; svc 0" in the C library.
static bool is_signal_trampoline(const struct stacks *stacks, const struct flow_node *to)
{
    if (to->function->kind == FUNCTION_OUTSIDE)
        return true;
    struct instruction next =
        code_peek(stacks->code, to->pc + to->instruction.length, to->site->is_thumb);
    return to->instruction.kind == INSTRUCTION_PLAIN && next.kind == INSTRUCTION_SYSTEM_CALL &&
           (!is_named(to) || strstr(to->function->name, "restore"));
}

// False if it was not the return that led here, but a trap.
static bool follow_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    // On Cortex-M a handler is an ordinary function.
    if (base_kind(stacks->hart->task) == FRAME_TRAP &&
        (trap_returns_to(stacks, to) || (isa_info(stacks->code->isa)->handlers_return_normally &&
                                         !is_signal_trampoline(stacks, to)))) {
        trap_return(stacks, from, to);
    } else if (!return_by_address(stacks, from, to)) {
        if (stacks_omitted_system_call(stacks, from.node))
            return false;
        unmatched_return(stacks, from, to);
    }
    return true;
}

// Landing pads and longjmp go into the middle of a function, and Arm may return by any jump.
static void follow_indirect_jump(struct stacks *stacks, struct suspend_point from,
                                 struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    bool stays = to->function == task_top(task)->home;
    if (stays && is_named(to) && !isa_info(stacks->code->isa)->any_jump_may_return) {
        from.node->branch = to;
    } else if (stays && is_named(to)) {
        if (task->frames.items[chain_base(task, task->frames.count)].return_address == to->pc)
            return_by_address(stacks, from, to);
    } else if (!stays && base_kind(task) == FRAME_TRAP && !to->site->is_entry &&
               trap_returns_to(stacks, to)) {
        trap_return(stacks, from, to);
    } else if (to->site->is_entry || !return_by_address(stacks, from, to)) {
        bool may_land = !stays && !to->site->is_entry && is_named(to) && !is_in_stub(task);
        if (may_land && return_by_function(stacks, from, to, task->frames.count))
            return;
        if (may_land && base_kind(task) != FRAME_ROOT && call_before(stacks, to)) {
            // A return on a stack that is not known, as from RISC-V's swapcontext.
            stacks->counts.guesses++;
            stacks_start_task(stacks, from, to);
        } else {
            stacks_jump(stacks, site_of(from), to);
        }
    }
}

static void follow_call(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    if (from.node->instruction.may_return && task_top(task)->kind == FRAME_CALL &&
        task_top(task)->return_address == to->pc)
        unwind(stacks, from, task, task->frames.count - 1, to);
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
        uint8_t length = from.node->instruction.length;
        bool is_straight = length ? to->pc == from.node->pc + length : !from.node->straight;
        *(is_straight ? &from.node->straight : &from.node->branch) = to;
    } else if (trap_returns_to(stacks, to)) {
        trap_return(stacks, from, to);
    } else if (return_by_address(stacks, from, to)) {
        return;
    } else if (is_program_entry(stacks, to->site)) {
        stacks_start_task(stacks, from, to);
    } else if (to->site->is_entry || to->function->kind == FUNCTION_NAMELESS) {
        call(stacks, from, to);
    } else if (!return_by_function(stacks, from, to, task->frames.count)) {
        stacks_jump(stacks, site_of(from), to);
    }
}

static bool falls_through(const struct stacks *stacks, struct suspend_point from,
                          const struct flow_node *to)
{
    const struct instruction *instruction = &from.node->instruction;
    bool is_plain = instruction->kind == INSTRUCTION_PLAIN ||
                    instruction->kind == INSTRUCTION_SYSTEM_CALL || from.faulted;
    if (instruction->is_direct && instruction->target == to->pc && !from.faulted)
        return false;
    // In Thumb, an earlier instruction may have made this one conditional.
    bool may_be_guarded =
        from.node->site->is_thumb && to->function == from.node->function && !to->is_vector;
    return (is_plain || instruction->is_conditional || instruction->may_be_plain ||
            may_be_guarded) &&
           stacks_reaches(stacks, from.node->pc + instruction->length, to);
}

static void tell_jump(struct stacks *stacks, const struct flow_node *from)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->jumped && !stacks->internal->failed)
        stacks->internal->failed =
            !listener->jumped(listener->context, stacks->hart->task, from->site);
}

static bool follow_transfer(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    const struct instruction *instruction = &from.node->instruction;
    if (instruction->is_direct ? !stacks_reaches(stacks, instruction->target, to) : to->is_vector)
        return false;
    tell_jump(stacks, from.node);
    if (instruction->kind == INSTRUCTION_RETURN)
        return follow_return(stacks, from, to);
    if (instruction->kind == INSTRUCTION_TRAP_RETURN)
        trap_return(stacks, from, to);
    else if (instruction->kind == INSTRUCTION_CALL)
        follow_call(stacks, from, to);
    else if (!instruction->is_direct)
        follow_indirect_jump(stacks, from, to);
    else if (to->function == from.node->function)
        from.node->branch = to;
    else
        stacks_jump(stacks, site_of(from), to);
    return true;
}

bool stacks_transfer(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    enum instruction_kind kind = from.node->instruction.kind;
    if (kind == INSTRUCTION_UNKNOWN) {
        follow_unknown(stacks, from, to);
        return true;
    }
    if (falls_through(stacks, from, to)) {
        if (to->function == from.node->function && !from.faulted)
            from.node->straight = to;
        stacks_jump(stacks, site_of(from), to);
        return true;
    }
    // An instruction may be shown once for each round, as x86's "rep" is.
    if (kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_SYSTEM_CALL || from.faulted)
        return to == from.node;
    return follow_transfer(stacks, from, to);
}
