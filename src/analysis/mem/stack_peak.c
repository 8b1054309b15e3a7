#include "analysis/mem/stack_peak.h"

#include "isa/stack_pointer.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_FRAME_SIZE = 64 << 20, // a greater step is a move to another stack
    MAX_UNSEEN_STEP = 4096,    // likewise, where the trace does not show what made it
    MAX_CONTEXT_SIZE = 512,    // what a handler may save below a task's stack pointer
    SMALLEST_CONTEXT = 32,
    MAX_AREAS = 256, // of one task
};

// The memory of one stack.
struct area {
    uint64_t top, lowest; // as far as it has been used
    struct stack_bounds bounds;
    struct stack_peak *peak; // NULL if only handlers use it
    struct area *older;      // of the same task
};

// A task's own code, or a handler that has interrupted it.
struct level {
    struct area *area;       // NULL until its stack pointer has settled
    uint64_t sp;             // the latest that was on that area
    uint64_t saved;          // `sp`, less the context that handlers have put below it
    struct stack_peak *peak; // of a handler, which has used the area from `base` down
    uint64_t base;
};

// A task's tag.
struct task_state {
    ARRAY(struct level) levels; // the task's own first
    struct area *areas;         // the newest first
    size_t area_count;
};

// A hart's tag.
struct hart_state {
    struct hart_peak peak;
    struct area *first_area; // of the start-up code, which handlers often take over
    uint64_t sp;             // 0 if unknown
    bool is_settled;         // on the area of the innermost level
    bool is_half_set, sees_writes;
    // Another level has begun to run, with the instruction after so many.
    bool has_arrived;
    uint64_t arrived_after;

    // The effects of the latest instruction, which traces give in any order.
    uint64_t new_sp;             // or 0
    uint64_t stored_at;          // the lowest address, or 0
    struct stack_bounds context; // what a handler has stored near that of the level below it

    // While a trap is being taken.
    bool is_entering, is_before_handler;
    unsigned trap_frame;
    uint64_t written_at; // the count of instructions when the stack pointer was last written
};

static void *allocate(struct stack_peaks *peaks, size_t size)
{
    void *memory = arena_allocate(&peaks->storage, size);
    peaks->failed |= !memory;
    return memory;
}

static struct level *innermost_level(const struct task *task)
{
    const struct task_state *state = task->tag;
    return &state->levels.items[state->levels.count - 1];
}

static struct level *own_level(const struct task *task)
{
    return ((struct task_state *)task->tag)->levels.items;
}

// A frame's tag is the number of frames up to and including it.
static uint64_t depth_of(const struct stack_frame *frame)
{
    return (uintptr_t)frame->tag;
}

static struct stack_peak *add_peak(struct stack_peaks *peaks, const struct hart *hart,
                                   const char *name)
{
    struct stack_peak *peak = allocate(peaks, sizeof *peak);
    if (!peak)
        return NULL;
    *peak = (struct stack_peak){name, hart->id};
    peaks->failed |= !array_push(&peaks->all, peak);
    return peak;
}

// `skipped` is 1 while a frame opens, since it has taken nothing yet.
static void keep_call_stack(struct stack_peaks *peaks, struct stack_peak *peak,
                            const struct hart *hart, size_t skipped)
{
    struct task task = *hart->task;
    task.frames.count -= MIN(skipped, task.frames.count - 1);
    const struct stack_frame *frame = task_top(&task);
    bool has_pc = hart->node && hart->node->function == frame->home;
    struct bare_stack bare;
    bare_stack_take(&bare, &task, has_pc ? hart->node->site->pc : 0, has_pc);
    while (frame > task.frames.items && frame->is_hidden)
        frame--;
    peak->function = frame->function;
    peak->has_more_frames = bare.has_more_frames;
    peak->deepest.count = 0;
    for (size_t i = 0; i < bare.depth; i++)
        peaks->failed |= !array_push(&peak->deepest, bare.items[i]);
}

// One moment's use of an area.
struct use {
    const struct area *area;
    uint64_t address;
    bool is_written;
    size_t skipped; // see keep_call_stack
};

static void raise_peak(struct stack_peaks *peaks, struct stack_peak *peak, uint64_t base,
                       struct use use)
{
    struct stack_bounds bounds = use.area->bounds;
    uint64_t bytes = base - MIN(use.address, base);
    if (use.is_written)
        peak->written = MAX(peak->written, bytes);
    if (peak->function && bytes <= peak->bytes)
        return;
    peak->bytes = bytes;
    peak->lowest = use.address;
    peak->size = peak->is_borrowed ? 0 : bounds.end - bounds.start;
    peak->overflow = peak->size ? bounds.start - MIN(use.address, bounds.start) : 0;
    keep_call_stack(peaks, peak, peaks->stacks->hart, use.skipped);
}

static uint64_t base_of(const struct area *area)
{
    return area->bounds.end ? area->bounds.end : area->top;
}

// A handler that has a stack of its own is known by that, and not by what it did before it moved.
static void raise_handler(struct stack_peaks *peaks, const struct level *level, struct use use)
{
    struct stack_peak *peak = level->peak;
    bool is_borrowed = level->base != base_of(use.area);
    if (is_borrowed && peak->function && !peak->is_borrowed)
        return;
    if (!is_borrowed && peak->is_borrowed)
        *peak = (struct stack_peak){peak->name, peak->hart, true,
                                    .deepest = {peak->deepest.items, 0, peak->deepest.capacity}};
    peak->is_borrowed = is_borrowed;
    raise_peak(peaks, peak, level->base, use);
}

// Charges the area's task, and each open handler that is on it.
static void note_use(struct stack_peaks *peaks, struct area *area, struct use use)
{
    const struct task *task = peaks->stacks->hart->task;
    use.area = area;
    area->lowest = MIN(area->lowest, use.address);
    if (peaks->stacks->is_outside)
        return;
    if (area->peak)
        raise_peak(peaks, area->peak, base_of(area), use);
    for (const struct level *level = innermost_level(task); level > own_level(task); level--) {
        if (level->area == area)
            raise_handler(peaks, level, use);
    }
}

static struct area *add_area(struct stack_peaks *peaks, uint64_t top)
{
    struct area *area = allocate(peaks, sizeof *area);
    if (!area)
        return NULL;
    area->top = area->lowest = top;
    peaks->failed |=
        !stack_bounds_find(&peaks->fills, peaks->stacks->code->program, top, &area->bounds);
    return area;
}

static bool area_holds(const struct area *area, uint64_t sp)
{
    return area && sp <= base_of(area) &&
           (sp >= area->lowest || (area->bounds.end && sp > area->bounds.start));
}

// The link to a parked task's area that holds the stack pointer, or NULL.
static struct area **find_parked_area(const struct hart *hart, uint64_t sp)
{
    for (size_t i = 0; i < hart->parked.count; i++) {
        struct task_state *task = hart->parked.items[i]->tag;
        for (struct area **link = task ? &task->areas : NULL; link && *link;
             link = &(*link)->older) {
            if (area_holds(*link, sp))
                return link;
        }
    }
    return NULL;
}

// A task that moves to a further stack is known there by the function that it runs.
static struct area *area_of_task(struct stack_peaks *peaks, struct hart *hart, uint64_t sp,
                                 size_t skipped)
{
    struct task_state *task = hart->task->tag;
    struct hart_state *state = hart->tag;
    for (struct area *area = task->areas; area; area = area->older) {
        if (area_holds(area, sp))
            return area;
    }
    struct area *area = task->levels.items[0].area;
    bool goes_on = state->has_arrived || !state->sees_writes;
    if (area && goes_on && area->lowest - sp <= MAX_UNSEEN_STEP)
        return area;
    // An interrupt in mid-switch finds one task on the stack of the next, which may be new.
    struct area **other = find_parked_area(hart, sp);
    if (other && task->areas)
        return *other;
    if (other && (*other)->older && (*other)->peak) {
        area = *other;
        *other = area->older;
        area->older = NULL;
        area->peak->name = NULL;
        return task->areas = area;
    }
    if (task->area_count == MAX_AREAS || !(area = add_area(peaks, sp)))
        return NULL;
    const struct stack_frame *frame = task_top(hart->task);
    frame -= MIN(skipped, hart->task->frames.count - 1);
    area->peak = add_peak(peaks, hart, task->areas ? frame->function->name : NULL);
    area->older = task->areas;
    task->area_count++;
    state->first_area = state->first_area ? state->first_area : area;
    return task->areas = area;
}

static struct area *area_of_handler(struct stack_peaks *peaks, const struct hart *hart, uint64_t sp,
                                    uint64_t *base)
{
    struct area *area = ((struct hart_state *)hart->tag)->first_area;
    for (const struct level *level = innermost_level(hart->task); level > own_level(hart->task);) {
        if (area_holds((--level)->area, sp) && level->saved - sp <= MAX_CONTEXT_SIZE) {
            *base = level->sp;
            return level->area;
        }
    }
    // The trap may have come just as another task was about to resume.
    struct area **other = map_get(&peaks->handler_areas, sp) ? NULL : find_parked_area(hart, sp);
    area = other ? *other : area;
    if (!area_holds(area, sp) && !(area = map_get_pointer(&peaks->handler_areas, sp)) &&
        (area = add_area(peaks, sp)))
        peaks->failed |= !map_put_pointer(&peaks->handler_areas, sp, area);
    *base = area && area->top == sp ? base_of(area) : sp;
    return area;
}

// Finds the stack that a loose stack pointer is on.
static void settle(struct stack_peaks *peaks, struct hart *hart, size_t skipped)
{
    struct hart_state *state = hart->tag;
    struct level *level = innermost_level(hart->task);
    if (state->is_settled || state->sp == 0)
        return;
    if (!area_holds(level->area, state->sp))
        level->area = level->peak ? area_of_handler(peaks, hart, state->sp, &level->base)
                                  : area_of_task(peaks, hart, state->sp, skipped);
    level->sp = level->saved = state->sp;
    state->is_half_set = false;
    if ((state->is_settled = level->area != NULL))
        note_use(peaks, level->area, (struct use){.address = state->sp, .skipped = skipped});
}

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
    const struct hart_state *state = hart->tag;
    return state->is_settled && frame->kind != FRAME_TRAP &&
           state->sp < (frame->sp ? frame->sp : innermost_level(hart->task)->area->top) &&
           !stack_leaves_variable(peaks->stacks->code->program, state->sp, sp);
}

static bool is_growth(const struct stack_peaks *peaks, const struct hart *hart, uint64_t sp,
                      enum stack_move move)
{
    const struct hart_state *state = hart->tag;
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
    struct hart_state *state = hart->tag;
    struct level *level = innermost_level(hart->task);
    if (grows)
        settle(peaks, hart, 0);
    else
        state->is_settled = state->is_settled && area_holds(level->area, sp);
    state->sp = sp;
    if (!state->is_settled)
        return;
    level->sp = level->saved = sp;
    if (grows)
        note_use(peaks, level->area, (struct use){.address = sp});
}

static void apply_write(struct stack_peaks *peaks, struct hart *hart, uint64_t sp)
{
    struct hart_state *state = hart->tag;
    const struct site *site = hart->node->site;
    char copy[4];
    enum stack_move move = stack_move_of(peaks->stacks->code->isa, site->is_thumb,
                                         bytes_of(peaks->stacks, site, copy));
    move_stack_pointer(peaks, hart, sp, is_growth(peaks, hart, sp, move));
    state->is_half_set = move == STACK_HALF_SET;
    state->is_settled &= !state->is_half_set;
}

// The first instruction of a task or handler shows where it stands, before its own effects.
static void arrive(struct stack_peaks *peaks, struct hart *hart)
{
    struct hart_state *state = hart->tag;
    struct level *level = innermost_level(hart->task);
    if (level->peak && state->trap_frame && level[-1].area) {
        level[-1].saved =
            (level[-1].sp & ~(uint64_t)(TRAP_FRAME_ALIGNMENT - 1)) - state->trap_frame;
        note_use(peaks, level[-1].area, (struct use){NULL, level[-1].saved, true, 1});
    }
    // The run's first stack pointer may be left over from before.
    if (level->peak || level->area || hart->task->number > 0)
        settle(peaks, hart, 0);
    if (level->peak && level->area && state->trap_frame && level->area == level[-1].area)
        note_use(peaks, level->area, (struct use){NULL, level[-1].saved, true});
    state->has_arrived = state->is_entering = false;
    state->trap_frame = 0;
}

static void apply_stores(struct stack_peaks *peaks, struct hart *hart)
{
    struct hart_state *state = hart->tag;
    struct level *level = innermost_level(hart->task);
    if (state->is_settled && state->stored_at >= state->sp && state->stored_at < level->area->top)
        note_use(peaks, level->area, (struct use){NULL, state->stored_at, true});
    // A handler saves a task's registers on that task's stack, through another register.
    struct stack_bounds context = state->context;
    if (level->peak && level[-1].area && context.end && context.start < level[-1].saved &&
        (context.end == level[-1].saved || (context.end - context.start >= SMALLEST_CONTEXT &&
                                            area_holds(level[-1].area, context.start)))) {
        level[-1].saved = context.start;
        note_use(peaks, level[-1].area, (struct use){NULL, context.start, true});
    }
}

static void stack_peaks_end_instruction(void *context)
{
    struct stack_peaks *peaks = context;
    struct hart *hart = peaks->stacks->hart;
    struct hart_state *state = hart->tag;
    if (!state || !hart->task || !hart->task->tag || hart->task->frames.count == 0 || !hart->node)
        return;
    if (state->has_arrived && hart->instructions > state->arrived_after)
        arrive(peaks, hart);
    if (state->new_sp)
        apply_write(peaks, hart, state->new_sp);
    if (state->stored_at)
        apply_stores(peaks, hart);
    state->new_sp = 0;
    state->stored_at = 0;
}

static struct stack_bounds joined(struct stack_bounds a, struct stack_bounds b)
{
    return (struct stack_bounds){MIN(a.start, b.start), MAX(a.end, b.end)};
}

static void take_store(struct stack_peaks *peaks, struct hart *hart, const struct event *event)
{
    struct hart_state *state = hart->tag;
    const struct level *level = innermost_level(hart->task);
    uint64_t address = low_bytes(event->address, isa_word_size(peaks->stacks->code->isa));
    struct stack_bounds bytes = {address, address + event->size};
    uint64_t sp = state->new_sp ? state->new_sp : state->sp;
    bool is_in_frames = address >= sp && level->area && address < level->area->top;
    peaks->has_stores = true;
    if (state->stored_at == 0 || address < state->stored_at)
        state->stored_at = address;
    if (level->peak && level[-1].saved - bytes.end < MAX_CONTEXT_SIZE) {
        bool touches = bytes.start == state->context.end || bytes.end == state->context.start;
        state->context = touches ? joined(state->context, bytes) : bytes;
    }
    if (!is_in_frames)
        peaks->failed |= !fills_note_store(&peaks->fills, event);
}

static void take_stack_pointer(struct stack_peaks *peaks, struct hart *hart,
                               const struct event *event)
{
    struct hart_state *state = hart->tag;
    uint64_t sp = low_bytes(event->value, isa_word_size(peaks->stacks->code->isa));
    bool is_write = event->kind == EVENT_REGISTER_WRITE;
    if (is_write && !state->is_before_handler) {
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
    struct hart_state *state = hart->tag;
    const struct site *site = hart->node->site;
    char copy[4];
    stack_peaks_end_instruction(peaks);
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
    struct hart_state *state = hart->tag;
    if (event->register_id == peaks->stacks->sp_register) {
        take_stack_pointer(peaks, hart, event);
    } else if (state->is_entering && !state->trap_frame) {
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
        struct hart_state *state = hart->tag;
        if (state && !hart->task)
            *state = (struct hart_state){state->peak};
    }
}

static bool stack_peaks_take(void *context, const struct event *event, struct error *error)
{
    struct stack_peaks *peaks = context;
    struct hart *hart = peaks->stacks->hart;
    if (event_breaks_flow(event))
        take_break(peaks, event);
    if (!hart->task || !hart->task->tag || hart->task->frames.count == 0 || !hart->node ||
        event->hart != hart->id || (event->flags & (IS_LATE | IS_INEXACT)))
        return true;
    bool is_register = event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE;
    if (is_register && (event->flags & HAS_VALUE))
        take_register(peaks, hart, event);
    else if (event->kind == EVENT_STORE && (event->flags & HAS_ADDRESS))
        take_store(peaks, hart, event);
    else if (event->kind == EVENT_TRAP)
        take_trap(peaks, hart, event);
    else if (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE)
        ((struct hart_state *)hart->tag)->is_before_handler = false;
    return !peaks->failed || error_no_memory(error);
}

static void change_level(const struct hart *hart)
{
    struct hart_state *state = hart->tag;
    state->is_settled = false;
    state->has_arrived = true;
    state->arrived_after = hart->instructions;
    state->context = (struct stack_bounds){0};
}

static bool open_handler(struct stack_peaks *peaks, struct task *task,
                         const struct stack_frame *frame)
{
    struct hart_state *state = task->hart->tag;
    // It ran, but had no effects.
    if (state->has_arrived && task->hart->instructions > state->arrived_after &&
        !state->is_before_handler)
        settle(peaks, task->hart, 1);
    uint64_t key = (uint64_t)task->hart->id << 32 | frame->function->index;
    struct stack_peak *peak = map_get_pointer(&peaks->handlers, key);
    if (!peak && (!(peak = add_peak(peaks, task->hart, frame->function->name)) ||
                  !map_put_pointer(&peaks->handlers, key, peak)))
        return false;
    peak->is_handler = state->is_entering = true;
    change_level(task->hart);
    return array_push(&((struct task_state *)task->tag)->levels, (struct level){.peak = peak});
}

static bool begin_task(struct stack_peaks *peaks, struct task *task)
{
    struct hart *hart = task->hart;
    if (!hart->tag) {
        struct hart_state *state = hart->tag = allocate(peaks, sizeof *state);
        if (!state || !array_push(&peaks->harts, &state->peak))
            return false;
        state->peak.hart = hart->id;
    }
    if (task->tag)
        return true;
    struct task_state *state = task->tag = allocate(peaks, sizeof *state);
    return state && array_push(&peaks->tasks, state) &&
           array_push(&state->levels, (struct level){0});
}

static bool switched(void *context, struct task *task, struct task *parked)
{
    (void)parked;
    if (!begin_task(context, task))
        return false;
    change_level(task->hart);
    return true;
}

static bool opened(void *context, struct task *task, struct stack_frame *frame)
{
    struct stack_peaks *peaks = context;
    if (!begin_task(peaks, task))
        return false;
    struct hart_state *state = task->hart->tag;
    uint64_t depth = frame == task->frames.items
                         ? 1
                         : depth_of(frame - 1) + (frame->kind != FRAME_TAIL && !frame->is_hidden);
    frame->tag = (void *)(uintptr_t)depth; // NOLINT(performance-no-int-to-ptr)
    if (!peaks->stacks->is_outside)
        state->peak.frames = MAX(state->peak.frames, depth);
    if (frame->kind == FRAME_TRAP)
        return open_handler(peaks, task, frame);
    // On a return from a trap, the call was made before, and the stack pointer is still to come.
    if (frame->kind == FRAME_CALL && task == peaks->stacks->hart->task && !state->has_arrived)
        settle(peaks, task->hart, 1);
    return !peaks->failed;
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)end, (void)cost;
    struct stack_peaks *peaks = context;
    if (frame->kind == FRAME_TRAP) {
        ((struct task_state *)task->tag)->levels.count--;
        if (task == task->hart->task)
            change_level(task->hart);
    }
    return fills_end_call(&peaks->fills);
}

// Only now is the task's name final.
static bool task_ended(void *context, struct task *task)
{
    (void)context;
    struct task_state *state = task->tag;
    if (!state)
        return true;
    for (const struct area *area = state->areas; area; area = area->older) {
        if (area->peak && !area->peak->name)
            area->peak->name = task->name;
    }
    free(state->levels.items);
    state->levels.items = NULL;
    return true;
}

bool stack_peaks_are_possible(const struct run *run)
{
    unsigned supplies = trace_facts(run->trace)->supplies;
    return (supplies & (CONTENT_REGISTERS | CONTENT_STACK_POINTER)) &&
           (run->program || (supplies & CONTENT_OPCODES));
}

bool stack_peaks_start(struct stack_peaks *peaks, struct run *run, struct stack_view *view,
                       struct error *error)
{
    struct stack_listener listener = {peaks, .opened = opened, .closed = closed,
                                      .task_ended = task_ended, .switched = switched};
    peaks->has_dumps = trace_facts(run->trace)->habits.smallest_dump > 0;
    if (!(peaks->stacks = run_start_stacks(run, &listener, error)))
        return false;
    // Where the processor pushes a frame for a trap, the link register tells its size.
    bool needs_link = isa_info(peaks->stacks->code->isa)->handlers_return_normally;
    *view =
        (struct stack_view){CONTENT_MEMORY | (needs_link ? CONTENT_REGISTERS : 0), peaks,
                            .fed = stack_peaks_take, .effects_ended = stack_peaks_end_instruction};
    return true;
}

static int compare_harts(const void *a, const void *b)
{
    return COMPARE((*(struct hart_peak *const *)a)->hart, (*(struct hart_peak *const *)b)->hart);
}

static int compare_peaks(const void *left, const void *right)
{
    const struct stack_peak *a = *(struct stack_peak *const *)left;
    const struct stack_peak *b = *(struct stack_peak *const *)right;
    if (!a->function || !b->function)
        return COMPARE(!a->function, !b->function);
    if (a->is_handler != b->is_handler)
        return COMPARE(a->is_handler, b->is_handler);
    if (a->bytes != b->bytes)
        return COMPARE(b->bytes, a->bytes);
    int order = strcmp(a->name, b->name);
    return order                ? order
           : a->hart != b->hart ? COMPARE(a->hart, b->hart)
                                : COMPARE(a->lowest, b->lowest);
}

bool stack_peaks_close(struct stack_peaks *peaks, struct error *error)
{
    stack_peaks_end_instruction(peaks);
    if (!stacks_finish(peaks->stacks) || peaks->failed)
        return error_no_memory(error);
    array_sort(&peaks->all, compare_peaks);
    while (peaks->all.count > 0 && !peaks->all.items[peaks->all.count - 1]->function)
        free(peaks->all.items[--peaks->all.count]->deepest.items);
    for (size_t i = 0; i < peaks->all.count; i++) {
        const struct stack_peak *peak = peaks->all.items[i];
        const struct hart *hart = hart_table_find(&peaks->stacks->harts, peak->hart);
        struct hart_peak *whole = &((struct hart_state *)hart->tag)->peak;
        if (!whole->deepest || peak->bytes > whole->deepest->bytes)
            whole->deepest = peak;
    }
    size_t kept = 0;
    for (size_t i = 0; i < peaks->harts.count; i++) {
        if (peaks->harts.items[i]->frames > 0)
            peaks->harts.items[kept++] = peaks->harts.items[i];
    }
    peaks->harts.count = kept;
    array_sort(&peaks->harts, compare_harts);
    return true;
}

bool stack_peaks_measure(struct stack_peaks *peaks, struct run *run, struct error *error)
{
    struct stack_view view;
    return stack_peaks_start(peaks, run, &view, error) && run_follow(run, &view, error) &&
           stack_peaks_close(peaks, error);
}

void stack_peaks_free(struct stack_peaks *peaks)
{
    for (size_t i = 0; i < peaks->all.count; i++)
        free(peaks->all.items[i]->deepest.items);
    for (size_t i = 0; i < peaks->tasks.count; i++)
        free(peaks->tasks.items[i]->levels.items);
    free(peaks->all.items);
    free(peaks->harts.items);
    free(peaks->tasks.items);
    free(peaks->fills.done.items);
    map_free(&peaks->handlers);
    map_free(&peaks->handler_areas);
    arena_free(&peaks->storage);
}
