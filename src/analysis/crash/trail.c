#include "analysis/crash/trail.h"

#include <sys/param.h>

static void take_stack(struct crash_stack *stack, const struct task *task, size_t depth,
                       const struct site *site)
{
    stack->depth = 0;
    stack->has_more_frames = false;
    for (size_t i = depth; i-- > 0 && !stack->has_more_frames;) {
        const struct stack_frame *frame = &task->frames.items[i];
        stack->has_more_frames = stack->depth == CRASH_MAX_FRAMES;
        if (!stack->has_more_frames && (!frame->is_hidden || stack->depth == 0))
            stack->frames[stack->depth++] = (struct crash_frame){
                site, frame->function, frame->kind == FRAME_TRAP ? frame->tag : NULL};
        site = frame->call_site;
    }
}

void trail_prepare(struct trail *trail, const struct hart *hart)
{
    const struct flow_node *node = trail->latest;
    if (!node || !is_indirect_transfer(&node->instruction) || trail->has_strayed)
        return;
    struct indirect_transfer *transfer = &trail->transfer;
    transfer->site = node->site;
    transfer->instruction = hart->instructions;
    transfer->task = hart->task;
    transfer->expected =
        node->instruction.kind == INSTRUCTION_RETURN ? expected_return(hart->task) : 0;
    take_stack(&transfer->stack, hart->task, hart->task->frames.count, node->site);
}

// Code without a symbol is in order in a library, or where a return was expected to go.
static bool is_stray(const struct indirect_transfer *transfer, const struct function *function,
                     uint64_t target)
{
    const struct function *from = transfer->site->function;
    if (function->kind == FUNCTION_NAMED || from->kind != FUNCTION_NAMED || from->is_stub ||
        !from->image)
        return false;
    return transfer->expected ? target != transfer->expected
                              : !function->image || function->image == from->image;
}

void trail_branch(struct trail *trail, const struct hart *hart, const struct flow_node *to,
                  uint64_t count)
{
    const struct site *from = trail->latest->site;
    trail->branched_at = hart->instructions - count + 1;
    if (to->function->kind == FUNCTION_NAMED) {
        trail->has_strayed = false;
    } else if (trail->transfer.instruction + 1 == trail->branched_at && !trail->has_strayed) {
        trail->has_strayed = is_stray(&trail->transfer, to->function, to->pc);
        trail->stray_target = to->pc;
    }
    struct crash_branch *last = &trail->branches[(trail->branch_count - 1) % CRASH_MAX_BRANCHES];
    if (trail->branch_count > 0 && last->from == from && last->to == to->site)
        last->repeats++;
    else
        trail->branches[trail->branch_count++ % CRASH_MAX_BRANCHES] =
            (struct crash_branch){from, to->site, 1};
}

void trail_describe(const struct trail *trail, const struct hart *hart, size_t depth,
                    struct crash_event *event)
{
    const struct flow_node *node = trail->latest;
    *event = (struct crash_event){.hart = hart->id,
                                  .instruction = hart->instructions,
                                  .pc = node->pc,
                                  .task = hart->task->name,
                                  .branch_count = MIN(trail->branch_count, CRASH_MAX_BRANCHES)};
    for (size_t i = 0; i < event->branch_count; i++)
        event->branches[i] =
            trail->branches[(trail->branch_count - event->branch_count + i) % CRASH_MAX_BRANCHES];
    take_stack(&event->stack, hart->task, depth, node->site);
}

// The stack to show is that of the transfer, since what came after it is no function.
static void blame_latest_transfer(const struct trail *trail, const struct blame *blame,
                                  const uint64_t *target, struct crash_event *fault)
{
    const struct indirect_transfer *transfer = &trail->transfer;
    bool is_return = transfer->site->instruction.kind == INSTRUCTION_RETURN;
    struct bad_value bad = {is_return ? BAD_RETURN_ADDRESS : BAD_JUMP_TARGET, target != NULL,
                            .value = target ? *target : 0, .expected = transfer->expected};
    blame_transfer(blame, &trail->loads, transfer->instruction, &bad);
    fault->stack = transfer->stack;
    bool is_in_order = bad.has_value && bad.expected &&
                       (bad.value & instruction_address_mask(blame->code->isa)) == bad.expected;
    if (!is_in_order)
        fault->bad = bad;
}

// The trace lacks the instruction that faulted, so the stack is that of the one before.
static void move_to(struct crash_stack *stack, const struct site *site)
{
    struct crash_frame *frames = stack->frames;
    const struct site *before = frames[0].site;
    if (before->instruction.kind == INSTRUCTION_RETURN && stack->depth > 1) {
        memmove(frames, frames + 1, --stack->depth * sizeof *frames);
    } else if (before->function != site->function) {
        stack->has_more_frames |= stack->depth == CRASH_MAX_FRAMES;
        stack->depth = MIN(stack->depth + 1, CRASH_MAX_FRAMES);
        memmove(frames + 1, frames, (stack->depth - 1) * sizeof *frames);
        frames[0] = (struct crash_frame){site, site->function};
    }
    frames[0].site = site;
}

bool trail_explain_fault(const struct trail *trail, const struct blame *blame,
                         const struct event *trap, bool is_unretired, struct crash_event *fault)
{
    const struct indirect_transfer *transfer = &trail->transfer;
    const struct site *site = trail->latest->site;
    bool is_at_transfer = transfer->site && transfer->instruction == fault->instruction;
    bool has_left = is_at_transfer && !is_unretired;
    uint64_t mask = instruction_address_mask(blame->code->isa), pc = fault->pc;
    if (trap && (trap->flags & HAS_PC) && (trap->pc & mask) != pc)
        fault->pc = trap->pc & mask;
    else if (has_left && fault->has_address)
        fault->pc = fault->address & mask;
    // A call may well go to code that a JIT has made, unless it faults there at once.
    if (transfer->site && trail->has_strayed &&
        (transfer->expected || fault->instruction == transfer->instruction + 1)) {
        blame_latest_transfer(trail, blame, &trail->stray_target, fault);
        return true;
    }
    if (fault->pc == pc && has_left) {
        blame_latest_transfer(trail, blame, NULL, fault);
        // A recorder that counts whole blocks puts any fault at the end of one.
        if (trap && !(trap->flags & HAS_PC) && !fault->bad.has_value) {
            fault->bad = (struct bad_value){0};
            fault->is_guessed = true;
        }
        return true;
    }
    if (fault->pc != pc) {
        if (!(site = code_site(blame->code, fault->pc)))
            return false;
        if (is_at_transfer && is_stray(transfer, site->function, fault->pc)) {
            blame_latest_transfer(trail, blame, &fault->pc, fault);
            return true;
        }
        if (fault->stack.depth > 0)
            move_to(&fault->stack, site);
    }
    blame_pointer(blame, &trail->loads, site, fault);
    return true;
}
