// Follows the stack pointer through the effects of instructions and traps.
#include "analysis/mem/stack_levels.h"

#include <sys/param.h>

enum {
    MAX_FRAME_SIZE = 64 << 20, // a greater step is a move to another stack
    SMALLEST_CONTEXT = 32,
};

static struct text bytes_of(const struct stacks *stacks, const struct site *site, char copy[4])
{
    if (!site->opcode)
        return stacks->code->program ? program_bytes(stacks->code->program, site->pc) : text_of("");
    for (size_t i = 0; i < 4; i++)
        copy[i] = (char)(site->opcode >> 8 * i);
    return (struct text){copy, 4};
}

// Whether a stack pointer that was copied from a register has made room, as alloca does.
static bool is_allocation(const struct stack_peaks *peaks, const struct hart *hart, uint64_t sp)
{
    const struct stack_frame *frame = task_top(hart->task);
    const struct hart_stacks *state = hart->tag;
    return state->is_settled && frame->kind != FRAME_TRAP &&
           state->sp < (frame->sp ? frame->sp : innermost_level(hart->task)->area->top) &&
           !stack_leaves_variable(peaks->stacks->code->program, state->sp, sp);
}

static bool is_growth(const struct stack_peaks *peaks, const struct hart *hart, uint64_t sp,
                      enum stack_move move)
{
    const struct hart_stacks *state = hart->tag;
    enum instruction_kind kind = hart->node->instruction.kind;
    if (sp >= state->sp || state->sp - sp > MAX_FRAME_SIZE || state->is_half_set ||
        kind == INSTRUCTION_RETURN || kind == INSTRUCTION_TRAP_RETURN ||
        kind == INSTRUCTION_SYSTEM_CALL)
        return false;
    // Start-up code subtracts each hart's share from the end of all stacks.
    return move == STACK_STEPPED || (move == STACK_OFFSET && state->is_settled) ||
           (move == STACK_COPIED && is_allocation(peaks, hart, sp));
}

static void move_stack_pointer(struct stack_peaks *peaks, struct hart *hart, uint64_t sp,
                               bool grows)
{
    struct hart_stacks *state = hart->tag;
    struct stack_level *level = innermost_level(hart->task);
    if (grows)
        stack_area_settle(peaks, hart, 0);
    else
        state->is_settled = state->is_settled && area_holds(level->area, sp);
    state->sp = sp;
    if (!state->is_settled)
        return;
    level->sp = level->saved = sp;
    if (grows)
        stack_area_note_use(peaks, level->area, (struct stack_use){.address = sp});
}

static enum stack_move latest_move(const struct stack_peaks *peaks, const struct hart *hart)
{
    const struct site *site = hart->node->site;
    char copy[4];
    return stack_move_of(peaks->stacks->code->isa, site->is_thumb,
                         bytes_of(peaks->stacks, site, copy));
}

static void apply_write(struct stack_peaks *peaks, struct hart *hart, uint64_t sp,
                        enum stack_move move)
{
    struct hart_stacks *state = hart->tag;
    move_stack_pointer(peaks, hart, sp, is_growth(peaks, hart, sp, move));
    state->is_half_set = move == STACK_HALF_SET;
    state->is_settled &= !state->is_half_set;
}

// The first instruction of a task or handler shows where it stands, before its own effects.
static void arrive(struct stack_peaks *peaks, struct hart *hart)
{
    struct hart_stacks *state = hart->tag;
    struct stack_level *level = innermost_level(hart->task);
    if (level->peak && state->trap_frame && level[-1].area) {
        level[-1].saved =
            (level[-1].sp & ~(uint64_t)(TRAP_FRAME_ALIGNMENT - 1)) - state->trap_frame;
        stack_area_note_use(peaks, level[-1].area,
                            (struct stack_use){NULL, level[-1].saved, true, 1});
    }
    // The run's first stack pointer may be left over from before.
    if (level->peak || level->area || hart->task->number > 0)
        stack_area_settle(peaks, hart, 0);
    if (level->peak && level->area && state->trap_frame && level->area == level[-1].area)
        stack_area_note_use(peaks, level->area, (struct stack_use){NULL, level[-1].saved, true});
    state->has_arrived = state->is_entering = false;
    state->trap_frame = 0;
}

static void apply_stores(struct stack_peaks *peaks, struct hart *hart)
{
    struct hart_stacks *state = hart->tag;
    struct stack_level *level = innermost_level(hart->task);
    unsigned red_zone = stack_red_zone(peaks->stacks->code->isa);
    if (state->is_settled && state->marked_at + red_zone >= state->sp &&
        state->marked_at < level->area->top)
        stack_area_note_use(peaks, level->area, (struct stack_use){NULL, state->marked_at, true});
    // A handler saves a task's registers on that task's stack, through another register.
    struct stack_bounds context = state->context;
    if (level->peak && level[-1].area && context.end && context.start < level[-1].saved &&
        (context.end == level[-1].saved || (context.end - context.start >= SMALLEST_CONTEXT &&
                                            area_holds(level[-1].area, context.start)))) {
        level[-1].saved = context.start;
        stack_area_note_use(peaks, level[-1].area, (struct stack_use){NULL, context.start});
        if (state->context_mark)
            stack_area_note_use(peaks, level[-1].area,
                                (struct stack_use){NULL, state->context_mark, true});
    }
}

void stack_moves_end_instruction(void *context)
{
    struct stack_peaks *peaks = context;
    struct hart *hart = peaks->stacks->hart;
    struct hart_stacks *state = hart->tag;
    if (!state || !hart->task || !hart->task->tag || hart->task->frames.count == 0 || !hart->node)
        return;
    if (state->has_arrived && hart->instructions > state->arrived_after)
        arrive(peaks, hart);
    if (state->new_sp)
        apply_write(peaks, hart, state->new_sp, latest_move(peaks, hart));
    if (state->has_stored)
        apply_stores(peaks, hart);
    state->new_sp = state->marked_at = 0;
    state->has_stored = false;
}

static struct stack_bounds joined(struct stack_bounds a, struct stack_bounds b)
{
    return (struct stack_bounds){MIN(a.start, b.start), MAX(a.end, b.end)};
}

// The lower of a mark so far, which may be 0, and the one that a store leaves on the area.
static uint64_t lowest_mark(uint64_t mark, const struct stack_area *area, const struct event *store,
                            uint64_t address)
{
    if (area && store_keeps_pattern(store, area->bounds))
        return mark;
    return mark ? MIN(mark, address) : address;
}

static void take_store(struct stack_peaks *peaks, struct hart *hart, const struct event *event)
{
    struct hart_stacks *state = hart->tag;
    const struct stack_level *level = innermost_level(hart->task);
    uint64_t address = low_bytes(event->address, isa_word_size(peaks->stacks->code->isa));
    struct stack_bounds bytes = {address, address + event->size};
    uint64_t sp = state->new_sp ? state->new_sp : state->sp;
    bool is_in_frames = address >= sp && level->area && address < level->area->top;
    peaks->has_stores = true;
    state->has_stored = true;
    state->marked_at = lowest_mark(state->marked_at, level->area, event, address);
    if (level->peak && level[-1].saved - bytes.end < MAX_CONTEXT_SIZE) {
        bool touches = bytes.start == state->context.end || bytes.end == state->context.start;
        state->context = touches ? joined(state->context, bytes) : bytes;
        state->context_mark =
            lowest_mark(touches ? state->context_mark : 0, level[-1].area, event, address);
    }
    // From its own stack, a handler may complete a context for which it has made room before.
    struct stack_area *left = level->peak && level[-1].area != level->area ? level[-1].area : NULL;
    if (left && address >= left->lowest && address < left->top &&
        !store_keeps_pattern(event, left->bounds))
        stack_area_note_use(peaks, left, (struct stack_use){NULL, address, true});
    if (!is_in_frames)
        peaks->failed |= !fills_note_store(&peaks->fills, event);
}

static void take_stack_pointer(struct stack_peaks *peaks, struct hart *hart,
                               const struct event *event)
{
    struct hart_stacks *state = hart->tag;
    uint64_t sp = low_bytes(event->value, isa_word_size(peaks->stacks->code->isa));
    bool is_write = event->kind == EVENT_REGISTER_WRITE, was_hidden = state->is_hidden;
    // It may have been lower meanwhile, if it moves on before it has been seen.
    peaks->unseen_moves += was_hidden && is_write && !peaks->stacks->is_outside;
    state->is_hidden = !(event->flags & HAS_VALUE);
    if (state->is_hidden) {
        state->hidden_move = latest_move(peaks, hart);
        state->sp = state->is_before_handler ? 0 : state->sp;
    } else if (was_hidden && !is_write && !state->has_arrived) {
        apply_write(peaks, hart, sp, state->hidden_move);
    } else if (is_write && !state->is_before_handler) {
        state->new_sp = sp;
        state->sees_writes = true;
        state->written_at = hart->instructions;
    } else if (state->is_before_handler || state->has_arrived) {
        state->sp = sp;
        state->is_settled = false;
    } else if (sp != state->sp && !state->new_sp && (peaks->has_dumps || !state->sees_writes)) {
        // Dumps of whole blocks show only that it has moved.
        move_stack_pointer(peaks, hart, sp, state->sp - sp <= MAX_UNSEEN_STEP);
    }
}

// Dumps lose what the last instruction before an interrupt did, where handlers have another stack
// pointer.
static void take_trap(struct stack_peaks *peaks, struct hart *hart, const struct event *event)
{
    struct hart_stacks *state = hart->tag;
    const struct site *site = hart->node->site;
    char copy[4];
    stack_moves_end_instruction(peaks);
    if (!state->is_entering && state->is_settled && peaks->has_dumps && state->sees_writes &&
        (event->flags & IS_INTERRUPT) && state->written_at != hart->instructions) {
        int32_t step = stack_step_of(peaks->stacks->code->isa, site->is_thumb,
                                     bytes_of(peaks->stacks, site, copy));
        move_stack_pointer(peaks, hart, state->sp + (uint64_t)(int64_t)step, step < 0);
    }
    state->is_entering = state->is_before_handler = true;
}

static void take_register(struct stack_peaks *peaks, struct hart *hart, const struct event *event)
{
    struct hart_stacks *state = hart->tag;
    bool has_value = event->flags & HAS_VALUE;
    if (event->register_id == peaks->stacks->sp_register) {
        if (has_value || event->kind == EVENT_REGISTER_WRITE)
            take_stack_pointer(peaks, hart, event);
    } else if (has_value && state->is_entering && !state->trap_frame) {
        state->trap_frame =
            stack_trap_frame_size(peaks->stacks->code->isa, event->register_id, event->value);
    }
}

// The engine has ended the tasks of the harts that it concerns.
static void take_break(struct stack_peaks *peaks, const struct event *event)
{
    peaks->gaps += event->kind == EVENT_GAP;
    for (size_t i = 0; i < peaks->stacks->harts.count; i++) {
        const struct hart *hart = stacks_hart(peaks->stacks, i);
        struct hart_stacks *state = hart->tag;
        if (state && !hart->task)
            *state = (struct hart_stacks){state->peak};
    }
}

bool stack_moves_take(void *context, const struct event *event, struct error *error)
{
    struct stack_peaks *peaks = context;
    struct hart *hart = peaks->stacks->hart;
    if (event_breaks_flow(event))
        take_break(peaks, event);
    if (!hart->task || !hart->task->tag || hart->task->frames.count == 0 || !hart->node ||
        event->hart != hart->id || (event->flags & (IS_LATE | IS_INEXACT)))
        return true;
    bool is_register = event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE;
    if (is_register)
        take_register(peaks, hart, event);
    else if (event->kind == EVENT_STORE && (event->flags & HAS_ADDRESS))
        take_store(peaks, hart, event);
    else if (event->kind == EVENT_TRAP)
        take_trap(peaks, hart, event);
    else if (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE)
        ((struct hart_stacks *)hart->tag)->is_before_handler = false;
    return !peaks->failed || error_no_memory(error);
}
