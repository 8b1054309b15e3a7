#include "analysis/callstack/engine.h"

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

static bool returns_to(const struct stacks *stacks, const struct stack_frame *frame,
                       const struct flow_node *to, uint64_t sp, bool is_innermost)
{
    if (frame->kind != FRAME_CALL || (sp && frame->sp && sp != frame->sp))
        return false;
    return frame->return_address == to->pc ||
           (is_innermost && stacks_reaches(stacks, frame->return_address, to));
}

size_t stacks_find_return(const struct stacks *stacks, const struct task *task,
                          const struct flow_node *to, uint64_t sp)
{
    size_t base = chain_base(task, task->frames.count);
    if (base > 0 && returns_to(stacks, &task->frames.items[base], to, sp, true))
        return base;
    for (size_t i = search_start(task, base, to->pc); i-- > 1;) {
        if (returns_to(stacks, &task->frames.items[i], to, sp, false))
            return i;
    }
    for (size_t i = task->internal->setjmp_points.count; i-- > 0;) {
        const struct setjmp_point *point = &task->internal->setjmp_points.items[i];
        if (point->address == to->pc && (!sp || !point->sp || sp == point->sp))
            return point->depth;
    }
    return 0;
}

size_t stacks_find_function(const struct task *task, size_t depth, const struct function *home,
                            uint64_t sp)
{
    size_t innermost = 0;
    for (depth = search_start(task, depth, (uintptr_t)home); depth > 0; depth--) {
        const struct stack_frame *frame = &task->frames.items[depth - 1];
        if (frame->home != home)
            continue;
        // Of a recursive function's frames, those below the stack pointer are gone.
        if (!sp || !frame->sp || frame->sp > sp)
            return depth;
        innermost = innermost ? innermost : depth;
    }
    return innermost;
}

// A trace may leave out the instruction that trapped, and its handler may step over it.
static bool resumes(const struct stacks *stacks, uint64_t address, const struct flow_node *to)
{
    return stacks_reaches(stacks, address, to) ||
           address + code_peek(stacks->code, address, to->site->is_thumb).length == to->pc;
}

bool suspend_point_leads_to(const struct stacks *stacks, const struct task *task,
                            const struct suspend_point *suspended, const struct flow_node *to)
{
    const struct flow_node *from = suspended->node;
    const struct instruction *instruction = &from->instruction;
    uint64_t next = from->pc + instruction->length;
    if (from == to || next == to->pc)
        return true;
    if (instruction->is_direct)
        return resumes(stacks, instruction->target, to) ||
               (instruction->is_conditional && resumes(stacks, next, to));
    switch (instruction->kind) {
    case INSTRUCTION_PLAIN:
    case INSTRUCTION_SYSTEM_CALL:
        return resumes(stacks, next, to);
    case INSTRUCTION_RETURN:
        return stacks_find_return(stacks, task, to, 0) != 0;
    case INSTRUCTION_CALL:
        return to->site->is_entry || to->function->kind != FUNCTION_NAMED;
    default:
        return to->site->is_entry || to->function == from->function;
    }
}
