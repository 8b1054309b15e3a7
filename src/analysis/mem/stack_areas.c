// Which stack an address is on, and whose peak it raises.
#include "analysis/mem/stack_levels.h"

#include <sys/param.h>

enum {
    MAX_AREAS = 256, // of one task
};

struct stack_peak *stack_peak_add(struct stack_peaks *peaks, const struct hart *hart,
                                  const char *name)
{
    struct stack_peak *peak = peaks_allocate(peaks, sizeof *peak);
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

static void raise_peak(struct stack_peaks *peaks, struct stack_peak *peak, uint64_t base,
                       struct stack_use use)
{
    struct stack_bounds bounds = use.area->bounds;
    uint64_t bytes = base - MIN(use.address, base);
    if (use.leaves_mark)
        peak->mark = MAX(peak->mark, bytes);
    if (peak->function && bytes <= peak->bytes)
        return;
    peak->bytes = bytes;
    peak->lowest = use.address;
    peak->size = peak->is_borrowed ? 0 : bounds.end - bounds.start;
    peak->overflow = peak->size ? bounds.start - MIN(use.address, bounds.start) : 0;
    keep_call_stack(peaks, peak, peaks->stacks->hart, use.skipped);
}

// A handler that has a stack of its own is known by that, and not by what it did before it moved.
static void raise_handler(struct stack_peaks *peaks, const struct stack_level *level,
                          struct stack_use use)
{
    struct stack_peak *peak = level->peak;
    bool is_borrowed = level->base != area_base(use.area);
    if (is_borrowed && peak->function && !peak->is_borrowed)
        return;
    if (!is_borrowed && peak->is_borrowed)
        *peak = (struct stack_peak){peak->name, peak->hart, true,
                                    .deepest = {peak->deepest.items, 0, peak->deepest.capacity}};
    peak->is_borrowed = is_borrowed;
    raise_peak(peaks, peak, level->base, use);
}

void stack_area_note_use(struct stack_peaks *peaks, struct stack_area *area, struct stack_use use)
{
    const struct task *task = peaks->stacks->hart->task;
    use.area = area;
    area->lowest = MIN(area->lowest, use.address);
    if (peaks->stacks->is_outside)
        return;
    if (area->peak)
        raise_peak(peaks, area->peak, area_base(area), use);
    for (const struct stack_level *level = innermost_level(task); level > own_level(task);
         level--) {
        if (level->area == area)
            raise_handler(peaks, level, use);
    }
}

static struct stack_area *add_area(struct stack_peaks *peaks, uint64_t top)
{
    struct stack_area *area = peaks_allocate(peaks, sizeof *area);
    if (!area)
        return NULL;
    area->top = area->lowest = top;
    peaks->failed |=
        !stack_bounds_find(&peaks->fills, peaks->stacks->code->program, top, &area->bounds);
    return area;
}

// The link to a parked task's area that holds the stack pointer, or NULL.
static struct stack_area **find_parked_area(const struct hart *hart, uint64_t sp)
{
    for (size_t i = 0; i < hart->parked.count; i++) {
        struct task_stacks *task = hart->parked.items[i]->tag;
        for (struct stack_area **link = task ? &task->areas : NULL; link && *link;
             link = &(*link)->older) {
            if (area_holds(*link, sp))
                return link;
        }
    }
    return NULL;
}

// A task that moves to a further stack is known there by the function that it runs.
static struct stack_area *area_of_task(struct stack_peaks *peaks, struct hart *hart, uint64_t sp,
                                       size_t skipped)
{
    struct task_stacks *task = hart->task->tag;
    struct hart_stacks *state = hart->tag;
    for (struct stack_area *area = task->areas; area; area = area->older) {
        if (area_holds(area, sp))
            return area;
    }
    struct stack_area *area = task->levels.items[0].area;
    bool goes_on = state->has_arrived || !state->sees_writes;
    if (area && goes_on && area->lowest - sp <= MAX_UNSEEN_STEP)
        return area;
    // An interrupt in mid-switch finds one task on the stack of the next, which may be new.
    struct stack_area **other = find_parked_area(hart, sp);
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
    area->peak = stack_peak_add(peaks, hart, task->areas ? frame->function->name : NULL);
    area->older = task->areas;
    task->area_count++;
    if (area->bounds.forged)
        stack_area_note_use(peaks, area,
                            (struct stack_use){NULL, area->bounds.forged, true, skipped});
    state->first_area = state->first_area ? state->first_area : area;
    return task->areas = area;
}

static struct stack_area *area_of_handler(struct stack_peaks *peaks, const struct hart *hart,
                                          uint64_t sp, uint64_t *base)
{
    struct stack_area *area = ((struct hart_stacks *)hart->tag)->first_area;
    for (const struct stack_level *level = innermost_level(hart->task);
         level > own_level(hart->task);) {
        if (area_holds((--level)->area, sp) && level->saved - sp <= MAX_CONTEXT_SIZE) {
            *base = level->sp;
            return level->area;
        }
    }
    // The trap may have come just as another task was about to resume.
    struct stack_area **other =
        map_get(&peaks->handler_areas, sp) ? NULL : find_parked_area(hart, sp);
    area = other ? *other : area;
    if (!area_holds(area, sp) && !(area = map_get_pointer(&peaks->handler_areas, sp)) &&
        (area = add_area(peaks, sp)))
        peaks->failed |= !map_put_pointer(&peaks->handler_areas, sp, area);
    *base = area && area->top == sp ? area_base(area) : sp;
    return area;
}

void stack_area_settle(struct stack_peaks *peaks, struct hart *hart, size_t skipped)
{
    struct hart_stacks *state = hart->tag;
    struct stack_level *level = innermost_level(hart->task);
    if (state->is_settled || state->sp == 0)
        return;
    if (!area_holds(level->area, state->sp))
        level->area = level->peak ? area_of_handler(peaks, hart, state->sp, &level->base)
                                  : area_of_task(peaks, hart, state->sp, skipped);
    level->sp = level->saved = state->sp;
    state->is_half_set = false;
    if ((state->is_settled = level->area != NULL))
        stack_area_note_use(peaks, level->area,
                            (struct stack_use){.address = state->sp, .skipped = skipped});
}
