#include "analysis/callstack/engine.h"

enum {
    LONGEST_CALL = 7 // in bytes
};

bool stacks_reaches(const struct stacks *stacks, uint64_t address, const struct flow_node *to)
{
    if (address == to->pc)
        return true;
    const struct code *code = stacks->code;
    const struct offloading *offloading = &stacks->options.habits.offloading;
    if (to->pc - address > offloading->longest_run)
        return false;
    while (address < to->pc) {
        struct instruction skipped = code_peek(code, address, false);
        if (skipped.kind == INSTRUCTION_UNKNOWN)
            return to->pc - address <= offloading->longest_unseen_run && !to->is_vector;
        if (!skipped.is_offloadable &&
            !(stacks->hart->offloaded_site && skipped.kind == INSTRUCTION_PLAIN))
            return false;
        address += skipped.length;
    }
    return address == to->pc;
}

bool stacks_falls_through(const struct stacks *stacks, struct suspend_point from,
                          const struct flow_node *to)
{
    const struct instruction *instruction = &from.node->instruction;
    bool is_plain = instruction->kind == INSTRUCTION_PLAIN ||
                    instruction->kind == INSTRUCTION_SYSTEM_CALL || from.faulted;
    if (instruction->is_direct && instruction->target == to->pc && !from.faulted)
        return false;
    if (instruction->has_delay_slot && to->pc == node_end(from.node) + instruction->length)
        return from.node->site->instruction.is_conditional; // not taken, and the slot is skipped
    // In Thumb, an earlier instruction may have made this one conditional.
    bool may_be_guarded =
        from.node->site->is_thumb && to->function == from.node->function && !to->is_vector;
    return (is_plain || instruction->is_conditional || instruction->may_be_plain ||
            may_be_guarded) &&
           stacks_reaches(stacks, node_end(from.node), to);
}

bool stacks_expects_return(const struct stacks *stacks, const struct task *task,
                           const struct flow_node *to)
{
    const struct stack_frame *frame = returning_frame(task);
    return frame->kind == FRAME_CALL && frame > task->frames.items &&
           stacks_reaches(stacks, frame->return_address, to);
}

size_t stacks_find_return(const struct stacks *stacks, const struct task *task,
                          const struct flow_node *to)
{
    size_t base = chain_base(task, task->frames.count);
    if (stacks_expects_return(stacks, task, to))
        return base;
    for (size_t i = task->internal->setjmp_points.count; i-- > 0;) {
        if (task->internal->setjmp_points.items[i].address == to->pc)
            return task->internal->setjmp_points.items[i].depth;
    }
    for (size_t i = search_start(task, base, to->pc); i-- > 1;) {
        const struct stack_frame *frame = &task->frames.items[i];
        if (frame->kind == FRAME_CALL && frame->return_address == to->pc)
            return i;
    }
    return 0;
}

size_t task_find_function(const struct task *task, size_t depth, const struct function *home)
{
    depth = search_start(task, depth, (uintptr_t)home);
    while (depth > 0 && task->frames.items[depth - 1].home != home)
        depth--;
    return depth;
}

// A trace may leave out the instruction that trapped, and its handler may step over it.
static bool resumes(const struct stacks *stacks, uint64_t address, const struct flow_node *to)
{
    const struct stacks_options *options = &stacks->options;
    return stacks_reaches(stacks, address, to) ||
           (options->habits.omits_trapping_instructions &&
            address + code_peek(stacks->code, address, to->site->is_thumb).length == to->pc);
}

bool suspend_point_leads_to(const struct stacks *stacks, const struct task *task,
                            const struct suspend_point *suspended, const struct flow_node *to)
{
    const struct flow_node *from = suspended->node;
    const struct instruction *instruction = &from->instruction;
    uint64_t next = node_end(from);
    if (suspended->is_before_node)
        return from->pc == to->pc;
    if (suspended->is_by_thread && from == to && !instruction->is_direct)
        return instruction->repeats; // else it is another thread in the same code
    // A handler may have the instruction run again or step over it, unless that had ended.
    // Past a return there is another function, which may be the signal's own trampoline.
    bool may_be_stepped_over =
        suspended->faulted || instruction->kind != INSTRUCTION_RETURN || !to->site->is_entry;
    if (!suspended->is_by_thread && !suspended->next_pc &&
        (from->pc == to->pc || (next == to->pc && may_be_stepped_over) ||
         (from->is_delay_slot && from->partner == to)))
        return true;
    if ((suspended->next_pc && suspended->next_pc == to->pc) ||
        (instruction->is_conditional && next == to->pc) ||
        (instruction->repeats && from->pc == to->pc))
        return true;
    if (instruction->is_direct)
        return resumes(stacks, instruction->target, to) ||
               (instruction->is_conditional && resumes(stacks, next, to));
    switch (instruction->kind) {
    case INSTRUCTION_PLAIN:
    case INSTRUCTION_SYSTEM_CALL:
        return resumes(stacks, next, to) || from->branch == to;
    case INSTRUCTION_RETURN:
        return stacks_find_return(stacks, task, to) != 0;
    case INSTRUCTION_CALL:
        return !suspended->next_pc && (to->site->is_entry || !node_is_named(to));
    default:
        return !suspended->next_pc && (to->site->is_entry || to->function == from->function ||
                                       stacks_expects_return(stacks, task, to));
    }
}

const struct site *stacks_call_before(struct stacks *stacks, const struct flow_node *to)
{
    for (unsigned distance = 2; distance <= LONGEST_CALL + 1; distance++) {
        struct instruction before = code_peek(stacks->code, to->pc - distance, to->site->is_thumb);
        if (before.kind == INSTRUCTION_CALL &&
            before.length * (1U + before.has_delay_slot) == distance)
            return code_site(stacks->code, to->pc - distance);
    }
    return NULL;
}
