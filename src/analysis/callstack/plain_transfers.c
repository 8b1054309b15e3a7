// The short way through calls, returns and jumps that the rules have seen the like of before. Each
// case does just what transfers.c and returns.c would.
#include "analysis/callstack/frames.h"

// False if the stack pointer after the latest instruction is for the rules to find.
static inline bool find_sp(const struct stacks *stacks, const struct event *event, uint64_t *sp)
{
    const struct hart *hart = stacks->hart;
    *sp = hart->sp ? hart_sp_after(hart) : 0;
    if (!hart_shows_sp_late(hart))
        return true;
    const struct event *next = event + 1;
    if (!stacks->ahead.end || next >= stacks->ahead.end)
        return false;
    if (next->kind != EVENT_REGISTER_VALUE)
        return event_instruction_count(next) > 0;
    *sp = next->value & stacks->address_mask;
    return next->register_id == stacks->sp_register && next->pc == event->pc &&
           next->hart == event->hart && (next->flags & (HAS_VALUE | IS_INEXACT)) == HAS_VALUE;
}

static inline __attribute__((always_inline)) bool take_call(struct stacks *stacks,
                                                            const struct flow_node *from,
                                                            const struct flow_node *to, uint64_t sp)
{
    struct task *task = stacks->hart->task;
    if (!is_plain_call(from, to) || !task_has_room(stacks, task))
        return false;
    stacks_tell_jump(stacks, from);
    struct stack_frame *frame = frame_push(stacks, task, FRAME_CALL, to->callee, to->function);
    frame->call_site = transfer_site(from);
    frame->return_address = node_end(from);
    frame->sp = sp && !to->function->is_stub ? sp - (uint64_t)from->instruction.stack_change : 0;
    frame_announce(stacks, task, frame);
    return true;
}

static inline __attribute__((always_inline)) bool take_return(struct stacks *stacks,
                                                              const struct flow_node *from,
                                                              const struct flow_node *to,
                                                              uint64_t sp)
{
    struct task *task = stacks->hart->task;
    size_t base = chain_base(task, task->frames.count);
    const struct stack_frame *frame = &task->frames.items[base];
    if (frame->kind != FRAME_CALL || frame->return_address != to->pc || base == 0 ||
        frame[-1].home != to->function || (sp && frame->sp && sp != frame->sp) ||
        to->pc == node_end(from))
        return false;
    stacks_tell_jump(stacks, from);
    if (base + 1 == task->frames.count && frame_is_ordinary(task, frame))
        frame_pop(stacks, task, FRAME_RETURNED);
    else
        frames_close(stacks, task, base, FRAME_RETURNED);
    return true;
}

// The function that a stub leads to takes over its frame.
static inline bool pass_stub(struct stacks *stacks, const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    struct stack_frame *frame = task_top(task);
    if (!task_is_in_stub(task) || frame->kind != FRAME_CALL || frame->home == to->function ||
        !to->site->is_entry || to->function->is_setjmp || !frame_is_ordinary(task, frame) ||
        stacks->internal->gate.mark)
        return false;
    frame_pop(stacks, task, FRAME_RETURNED);
    // The call site, return address and stack pointer are still in place.
    frame_announce(stacks, task, frame_push(stacks, task, FRAME_CALL, to->function, to->function));
    return true;
}

static bool take_jump(struct stacks *stacks, const struct flow_node *from,
                      const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    bool is_direct = from->instruction.is_direct;
    if (!is_direct && !to->site->is_entry) {
        if (!to->is_jump_target || task_top(task)->home != to->function ||
            returning_frame(task)->return_address == to->pc)
            return false;
    } else if (is_direct && to->function == from->function && !from->is_delay_slot) {
        return false; // to be linked
    }
    if (to->pc == node_end(from))
        return false;
    stacks_tell_jump(stacks, from);
    if (pass_stub(stacks, to))
        return true;
    if (is_direct)
        stacks_jump(stacks, transfer_site(from), to);
    else
        stacks_jump_indirectly(stacks, transfer_site(from), to);
    return true;
}

// False for what only the rules can tell from a trap, or from the start or switch of a task.
static inline bool is_plain(const struct stacks *stacks, const struct flow_node *from,
                            const struct flow_node *to)
{
    bool may_name_task = stacks->hart->task->internal->naming == NAMING_AT_ENTRY;
    return !(to->is_vector | from->switches_tasks) &&
           !(may_name_task && to->site->is_entry && !from->instruction.is_direct);
}

static inline __attribute__((always_inline)) bool take_transfer(struct stacks *stacks,
                                                                const struct flow_node *from,
                                                                const struct flow_node *to,
                                                                uint64_t sp)
{
    enum instruction_kind kind = from->instruction.kind;
    return is_plain(stacks, from, to) &&
           (kind == INSTRUCTION_RETURN ? take_return(stacks, from, to, sp)
            : kind == INSTRUCTION_CALL ? take_call(stacks, from, to, sp)
                                       : kind == INSTRUCTION_JUMP && take_jump(stacks, from, to)) &&
           !stacks->internal->failed;
}

bool stacks_take_plain_transfer(struct stacks *stacks, const struct flow_node *from,
                                const struct flow_node *to)
{
    return take_transfer(stacks, from, to, 0);
}

bool stacks_follow_transfer(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    struct flow_range *range = NULL;
    struct flow_node *to = NULL;
    if (event->kind == EVENT_RANGE) {
        range = stacks_known_range(stacks, event);
        to = range ? range->first : NULL;
    } else if (event->kind == EVENT_INSTRUCTION) {
        uint64_t pc = event->pc & stacks->address_mask;
        to = *recent_node(stacks, pc);
        to = to && to->pc == pc && to->opcode == event->opcode ? to : NULL;
    }
    uint64_t sp;
    if (!to || !hart_is_ready_for(hart, event) || !to->has_run || to->is_watched ||
        !find_sp(stacks, event, &sp))
        return false;
    const struct flow_node *from = hart->node;
    if ((from->instruction.is_direct && from->instruction.target != to->pc) ||
        !take_transfer(stacks, from, to, sp))
        return false;
    hart->node = range ? range->last : to;
    hart->range = range;
    stacks_charge_plain(stacks, event, range ? range->count : 1);
    return true;
}
