// Listens to the stack engine for tasks and handlers, and gathers their peaks at the end.
#include "analysis/mem/stack_levels.h"

#include <stdlib.h>
#include <sys/param.h>

// A frame's tag is the number of frames up to and including it.
static uint64_t depth_of(const struct stack_frame *frame)
{
    return (uintptr_t)frame->tag;
}

static void change_level(const struct hart *hart)
{
    struct hart_stacks *state = hart->tag;
    state->sp = state->is_hidden ? 0 : state->sp; // it was that of the level before
    state->is_settled = false;
    state->has_arrived = true;
    state->arrived_after = hart->instructions;
    state->context = (struct stack_bounds){0};
}

static bool open_handler(struct stack_peaks *peaks, struct task *task,
                         const struct stack_frame *frame)
{
    struct hart_stacks *state = task->hart->tag;
    // It ran, but had no effects.
    if (state->has_arrived && task->hart->instructions > state->arrived_after &&
        !state->is_before_handler)
        stack_area_settle(peaks, task->hart, 1);
    uint64_t key = (uint64_t)task->hart->id << 32 | frame->function->index;
    struct stack_peak *peak = map_get_pointer(&peaks->handlers, key);
    if (!peak && (!(peak = stack_peak_add(peaks, task->hart, frame->function->name)) ||
                  !map_put_pointer(&peaks->handlers, key, peak)))
        return false;
    peak->is_handler = state->is_entering = true;
    change_level(task->hart);
    return array_push(&((struct task_stacks *)task->tag)->levels,
                      (struct stack_level){.peak = peak});
}

static bool begin_task(struct stack_peaks *peaks, struct task *task)
{
    struct hart *hart = task->hart;
    if (!hart->tag) {
        struct hart_stacks *state = hart->tag = peaks_allocate(peaks, sizeof *state);
        if (!state || !array_push(&peaks->harts, &state->peak))
            return false;
        state->peak.hart = hart->id;
    }
    if (task->tag)
        return true;
    struct task_stacks *state = task->tag = peaks_allocate(peaks, sizeof *state);
    return state && array_push(&peaks->tasks, state) &&
           array_push(&state->levels, (struct stack_level){0});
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
    struct hart_stacks *state = task->hart->tag;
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
        stack_area_settle(peaks, task->hart, 1);
    return !peaks->failed;
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)end, (void)cost;
    struct stack_peaks *peaks = context;
    if (frame->kind == FRAME_TRAP) {
        ((struct task_stacks *)task->tag)->levels.count--;
        if (task == task->hart->task)
            change_level(task->hart);
    }
    return fills_end_call(&peaks->fills);
}

// Only now is the task's name final.
static bool task_ended(void *context, struct task *task)
{
    (void)context;
    struct task_stacks *state = task->tag;
    if (!state)
        return true;
    for (const struct stack_area *area = state->areas; area; area = area->older) {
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
    bool needs_link = isa_info(peaks->stacks->code->isa)->handlers_return_normally ||
                      !(trace_facts(run->trace)->supplies & CONTENT_STACK_POINTER);
    *view =
        (struct stack_view){CONTENT_MEMORY | (needs_link ? CONTENT_REGISTERS : 0), peaks,
                            .fed = stack_moves_take, .effects_ended = stack_moves_end_instruction};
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
    stack_moves_end_instruction(peaks);
    if (!stacks_finish(peaks->stacks) || peaks->failed)
        return error_no_memory(error);
    array_sort(&peaks->all, compare_peaks);
    while (peaks->all.count > 0 && !peaks->all.items[peaks->all.count - 1]->function)
        free(peaks->all.items[--peaks->all.count]->deepest.items);
    for (size_t i = 0; i < peaks->all.count; i++) {
        const struct stack_peak *peak = peaks->all.items[i];
        const struct hart *hart = hart_table_find(&peaks->stacks->harts, peak->hart);
        struct hart_peak *whole = &((struct hart_stacks *)hart->tag)->peak;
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
