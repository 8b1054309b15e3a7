#include "analysis/callstack/engine.h"

#include <sys/param.h>

enum {
    MAX_NESTED_TRAPS = 32, // more, and they cannot be traps that will return
    MAX_CAUSES = 1 << 16,
    MAX_CAUSE_NAME = 120,
};

static const struct trap_cause *cause_of(struct stacks *stacks, const struct event *event)
{
    static const struct trap_cause nameless[] = {{""}, {"", .is_interrupt = true}};
    struct stacks_internal *internal = stacks->internal;
    struct trap_cause cause = {NULL, event->value, event->flags & HAS_VALUE,
                               event->flags & IS_INTERRUPT};
    struct {
        uint64_t number, flags;
        char name[MAX_CAUSE_NAME];
    } key = {cause.number, event->flags & (HAS_VALUE | IS_INTERRUPT)};
    size_t length = MIN(event->text_length, MAX_CAUSE_NAME), number;
    memcpy(key.name, event_text(event).start, length);
    struct text text = {(const char *)&key, sizeof key - sizeof key.name + length};
    if (names_find(&internal->cause_keys, text, &number))
        return internal->causes.items[number];
    if (internal->causes.count == MAX_CAUSES)
        return &nameless[cause.is_interrupt];
    cause.name = arena_copy(&stacks->code->storage, key.name, length);
    const struct trap_cause *kept = arena_copy(&stacks->code->storage, &cause, sizeof cause);
    if (cause.name && kept && array_reserve(&internal->causes, 1) &&
        names_add(&internal->cause_keys, text, &number))
        return internal->causes.items[internal->causes.count++] = kept;
    internal->failed = true;
    return nameless;
}

void trap_announce(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    struct hart_internal *internal = hart->internal;
    uint64_t pc = event->flags & HAS_PC ? event->pc & stacks->address_mask : 0;
    bool is_at_latest = (event->flags & HAS_PC) && hart->node && hart->node->pc == pc;
    hart->plain_flags = EVENT_FLAG_NEVER;
    if (internal->due_count == 0) {
        internal->trap_sp = hart->sp;
        internal->faulted |= is_at_latest && !(event->flags & IS_INTERRUPT);
        if (internal->faulted && hart->node)
            hart->node->has_faulted = true;
    } else if (internal->due_count == MAX_DUE_TRAPS || !pc || is_at_latest ||
               pc == internal->due[internal->due_count - 1].pc) {
        return; // the same trap has become another, as a fault that escalates
    }
    internal->due[internal->due_count++] =
        (struct due_trap){cause_of(stacks, event), pc, event->flags & IS_GUESSED};
}

static size_t innermost_trap(const struct task *task)
{
    size_t index = task->frames.count - 1;
    while (task->frames.items[index].kind != FRAME_TRAP)
        index--;
    return index;
}

const struct trap_cause *trap_cause_of(const struct task *task)
{
    return task->frames.items[innermost_trap(task)].cause;
}

struct suspend_point trap_close(struct stacks *stacks, struct task *task)
{
    struct suspend_point suspended = *innermost_suspension(task);
    frames_close(stacks, task, innermost_trap(task), FRAME_RETURNED);
    task->internal->near_sp = suspended.near_sp;
    suspended.is_in_trampoline = false;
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

// The omitted system call that has raised a trap. Only the trap's own record can tell one that an
// indirect call or jump has led to.
static struct flow_node *system_call_of(struct stacks *stacks, const struct flow_node *from,
                                        struct due_trap trap)
{
    if (stacks->options.habits.omits_trapping_instructions && trap.pc && !trap.is_guessed &&
        code_peek(stacks->code, trap.pc, from->site->is_thumb).kind == INSTRUCTION_SYSTEM_CALL)
        return flow_node_at(stacks, trap.pc);
    return stacks_omitted_system_call(stacks, from);
}

// After a reset, or for a new thread that has the number of one that has ended.
static void restart(struct stacks *stacks, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    frames_close(stacks, task, 0, FRAME_UNFINISHED);
    hart_end_parked(stacks, stacks->hart);
    stacks_start_task(stacks, (struct suspend_point){0}, to);
}

static bool leaves_trap(const struct stacks *stacks, const struct flow_node *from)
{
    const struct task *task = stacks->hart->task;
    enum instruction_kind kind = from->instruction.kind;
    if (task->internal->traps.count == 0)
        return false;
    if (kind == INSTRUCTION_SYSTEM_CALL)
        return innermost_suspension(task)->is_in_trampoline &&
               returning_frame(task)->kind == FRAME_TRAP;
    return kind == INSTRUCTION_TRAP_RETURN || from->ends_task_switch ||
           (isa_info(stacks->code->isa)->handlers_return_normally && kind == INSTRUCTION_RETURN &&
            returning_frame(task)->kind == FRAME_TRAP);
}

static void open_handler(struct stacks *stacks, struct suspend_point from, struct flow_node *to,
                         struct due_trap trap)
{
    struct task *task = stacks->hart->task;
    flow_note_vector(stacks, to);
    stacks->counts.traps++;
    stacks->counts.inferred_traps += trap.cause->is_inferred;
    if (trap.is_guessed)
        stacks_guess(stacks, task, task->frames.count - 1);
    if (!from.is_by_trap) {
        from.is_by_trap = true;
        from.near_sp = task->internal->near_sp;
        // A record may also give the last instruction that ran.
        from.next_pc = trap.cause->is_interrupt && trap.pc != from.node->pc ? trap.pc : 0;
    }
    task->internal->near_sp = 0;
    if (task->internal->traps.count == MAX_NESTED_TRAPS || task->frames.count >= STACKS_MAX_DEPTH) {
        stacks->counts.guesses += task->internal->traps.count;
        stacks_guess(stacks, task, 0);
        frames_close(stacks, task, 0, FRAME_UNFINISHED);
        frame_open(stacks, task,
                   &(struct stack_frame){.function = to->function, .home = to->function});
    } else if (array_reserve(&task->frames, 1) && array_push(&task->internal->traps, from)) {
        struct stack_frame frame = stacks_frame_at(stacks, FRAME_TRAP, from.node->site, to);
        frame.cause = trap.cause;
        frame_open(stacks, task, &frame);
    } else {
        stacks->internal->failed = true;
    }
}

static bool is_reset(const struct stacks *stacks, const struct flow_node *to)
{
    const struct image *image = to->function->image;
    return to == stacks->hart->internal->first_node && !to->is_vector && image &&
           ((image->entry + image->bias) & stacks->address_mask) == to->site->pc;
}

void trap_enter(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    static const struct trap_cause inferred = {"", .is_inferred = true};
    struct hart_internal *hart = stacks->hart->internal;
    if (to->function != from.node->function && is_reset(stacks, to)) {
        restart(stacks, to);
        return;
    }
    struct due_trap trap = hart->due_count > 0 ? hart->due[0] : (struct due_trap){&inferred};
    struct flow_node *omitted = NULL;
    if (!from.is_by_trap && leaves_trap(stacks, from.node) && !from.faulted) {
        from = trap_close(stacks, stacks->hart->task); // a tail chain: the task never got to run
    } else if (!from.is_by_trap) {
        // What the trace shows for the handler may be another stack.
        from.sp = hart->due_count > 0 ? from.sp : hart_sp_after(stacks->hart);
        if (!trap.cause->is_interrupt && !from.faulted)
            omitted = system_call_of(stacks, from.node, trap);
    }
    if (omitted && stacks_transfer(stacks, from, omitted))
        from.node = omitted;
    // Each further trap came before the first instruction of the handler of the one before.
    for (size_t i = 1; i < hart->due_count && hart->due[i].pc != to->pc; i++) {
        struct flow_node *handler = flow_node_at(stacks, hart->due[i].pc);
        if (!handler)
            return;
        open_handler(stacks, from, handler, trap);
        from = (struct suspend_point){handler, .is_before_node = true};
        trap = hart->due[i];
    }
    open_handler(stacks, from, to, trap);
}

bool trap_returns_to(const struct stacks *stacks, const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    return task->internal->traps.count > 0 &&
           (!to->is_vector || innermost_suspension(task)->is_before_node) &&
           suspend_point_leads_to(stacks, task, innermost_suspension(task), to);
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
    return to->site->is_entry
               ? !stays || from.node->instruction.kind != INSTRUCTION_PLAIN
               : !stays && (!task_find_function(task, task->frames.count, to->function));
}

void stacks_discontinuity(struct stacks *stacks, struct suspend_point from, struct flow_node *to)
{
    // A signal's handler may have changed where the task goes on, or which task does.
    if (trap_returns_to(stacks, to) || (!to->is_vector && leaves_trap(stacks, from.node))) {
        trap_return(stacks, from, to);
    } else if (to == stacks->hart->internal->first_node && !to->is_vector &&
               (to->function != from.node->function ||
                from.node->instruction.kind == INSTRUCTION_SYSTEM_CALL)) {
        restart(stacks, to);
    } else if (thread_resume(stacks, from, to) || thread_start(stacks, from, to)) {
        return;
    } else if (looks_like_trap(stacks, from, to)) {
        trap_enter(stacks, from, to);
    } else if (to->function != from.node->function) {
        stacks_land(stacks, from, to); // the trace has a gap
    } else if (to->pc < from.node->pc && from.node->instruction.kind == INSTRUCTION_PLAIN) {
        flow_link(stacks, from.node, to, false); // a hardware loop
    } else {
        stacks_guess(stacks, stacks->hart->task, stacks->hart->task->frames.count - 1);
    }
}
