#include "analysis/mem/stack_peak.h"

#include <stdlib.h>
#include <sys/param.h>

// A greater step of the stack pointer within one frame is a move to another stack.
enum {
    MAX_FRAME_SIZE = 64 << 20,
    MAX_TRAP_FRAME_SIZE = 1 << 10,
};

// Where a frame stands on its stack. Its tag points to this.
struct frame_usage {
    uint64_t frames;   // up to and including this one
    uint64_t bytes;    // below it
    uint64_t sp;       // at its entry
    uint64_t max_size; // 0 for a root, which may be start-up code
    struct frame_usage *next_spare;
};

static uint64_t bytes_down_to(const struct frame_usage *usage, uint64_t sp)
{
    uint64_t size = usage->sp - sp;
    return usage->bytes + (size <= usage->max_size ? size : 0);
}

static struct frame_usage usage_of(const struct stack_frame *frame,
                                   const struct frame_usage *caller, uint64_t sp)
{
    if (!caller)
        return (struct frame_usage){.frames = 1, .sp = sp};
    return (struct frame_usage){
        .frames = caller->frames + (frame->kind != FRAME_TAIL && !frame->is_hidden),
        .bytes = bytes_down_to(caller, sp),
        .sp = sp,
        .max_size = frame->kind == FRAME_TAIL   ? caller->max_size
                    : frame->kind == FRAME_TRAP ? MAX_TRAP_FRAME_SIZE
                                                : MAX_FRAME_SIZE,
    };
}

static void measure(const struct hart *hart)
{
    struct stack_peak *peak = hart->tag;
    const struct stack_frame *frame = task_top(hart->task);
    const struct frame_usage *usage = frame->tag;
    peak->frames = MAX(peak->frames, usage->frames);
    uint64_t bytes = bytes_down_to(usage, hart->sp);
    if (hart->sp == 0 || (peak->function && bytes <= peak->bytes))
        return;
    peak->bytes = bytes;
    // A new frame that has taken nothing yet leaves the blame with its caller.
    while (frame > hart->task->frames.items &&
           (frame->is_hidden || ((const struct frame_usage *)frame->tag)->sp == hart->sp))
        frame--;
    peak->function = frame->function;
}

static bool add_hart(struct stack_peaks *peaks, struct hart *hart)
{
    struct stack_peak *peak = hart->tag = arena_allocate(&peaks->storage, sizeof *peak);
    if (!peak)
        return false;
    peak->hart = hart->id;
    return array_push(&peaks->harts, peak);
}

static bool opened(void *context, struct task *task, struct stack_frame *frame)
{
    struct stack_peaks *peaks = context;
    struct frame_usage *usage = frame->tag = peaks->spare;
    if (usage)
        peaks->spare = usage->next_spare;
    else
        usage = frame->tag = arena_allocate(&peaks->storage, sizeof *usage);
    if (!usage || (!task->hart->tag && !add_hart(peaks, task->hart)))
        return false;
    *usage = usage_of(frame, frame > task->frames.items ? frame[-1].tag : NULL, task->hart->sp);
    if (task == task->hart->task && !peaks->stacks->is_outside)
        measure(task->hart);
    return true;
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)task, (void)end, (void)cost;
    struct stack_peaks *peaks = context;
    struct frame_usage *usage = frame->tag;
    usage->next_spare = peaks->spare;
    peaks->spare = usage;
    return true;
}

bool stack_peaks_watch(struct stack_peaks *peaks, struct run *run, struct error *error)
{
    struct stack_listener listener = {.context = peaks, .opened = opened, .closed = closed};
    peaks->stacks = run_start_stacks(run, &listener, error);
    return peaks->stacks != NULL;
}

void stack_peaks_note_store(struct stack_peaks *peaks, const struct event *store)
{
    struct stack_peak *peak = peaks->stacks->hart->tag;
    if (peak && !(store->flags & (IS_OUTSIDE | IS_LATE)))
        peak->has_stored = true;
}

void stack_peaks_end_instruction(struct stack_peaks *peaks)
{
    const struct hart *hart = peaks->stacks->hart;
    struct stack_peak *peak = hart->tag;
    if (peak && peak->has_stored && hart->task && hart->task->frames.count > 0) {
        measure(hart);
        peak->has_stored = false;
    }
}

static int compare_peaks(const void *a, const void *b)
{
    return COMPARE((*(struct stack_peak *const *)a)->hart, (*(struct stack_peak *const *)b)->hart);
}

void stack_peaks_close(struct stack_peaks *peaks)
{
    stack_peaks_end_instruction(peaks);
    size_t kept = 0;
    for (size_t i = 0; i < peaks->harts.count; i++) {
        if (peaks->harts.items[i]->frames > 0)
            peaks->harts.items[kept++] = peaks->harts.items[i];
    }
    peaks->harts.count = kept;
    array_sort(&peaks->harts, compare_peaks);
}

void stack_peaks_free(struct stack_peaks *peaks)
{
    free(peaks->harts.items);
    arena_free(&peaks->storage);
}
