// A log of entries and exits says what is called, but not what longjmp leaves behind.
#include "analysis/callstack/engine.h"

enum {
    DEEPEST_INLINING = 64 // more frames with one return address are recursion
};

// The values of `stacks->internal->self_inlining`.
enum {
    DOES_NOT_INLINE_ITSELF = 1,
    INLINES_ITSELF,
};

// False when memory runs out.
static bool frame_of(struct stacks *stacks, const struct event *event, struct stack_frame *frame)
{
    struct code *code = stacks->code;
    const struct site *entry = code_site(code, event->pc);
    bool has_site = event->flags & HAS_ADDRESS;
    *frame = (struct stack_frame){.kind = FRAME_CALL, .return_address = event->address};
    if (entry) {
        frame->home = frame->function = entry->function;
        if (entry->function->kind != FUNCTION_NAMED)
            frame->function =
                functions_discover(&code->functions, entry->pc, entry->function->image);
        // Some byte of the call instruction, whether or not the address has the Thumb bit.
        if (has_site)
            frame->call_site = code_site(code, (event->address & stacks->address_mask) - 1);
    }
    stacks->internal->failed |= !frame->function || (has_site && !frame->call_site);
    return !stacks->internal->failed;
}

static bool search_own_inlining(struct stacks *stacks, const struct function *function)
{
    for (uint64_t offset = 0; offset < function->size; offset += 4) {
        struct location location;
        struct error unused;
        if (!program_locate_into(stacks->code->program, function->start + offset,
                                 &stacks->internal->inline_frames, &location, &unused)) {
            stacks->internal->failed = true;
            return true;
        }
        const char *own = location.frames[location.depth - 1].function;
        for (size_t i = 0; own && i + 1 < location.depth; i++) {
            if (location.frames[i].function && strcmp(location.frames[i].function, own) == 0)
                return true;
        }
    }
    return false;
}

static bool may_inline_itself(struct stacks *stacks, const struct function *function)
{
    if (!function->image || !function->image->has_lines)
        return true;
    uint64_t answer = map_get(&stacks->internal->self_inlining, function->index);
    if (!answer) {
        answer = search_own_inlining(stacks, function) ? INLINES_ITSELF : DOES_NOT_INLINE_ITSELF;
        stacks->internal->failed |=
            !map_put(&stacks->internal->self_inlining, function->index, answer);
    }
    return answer == INLINES_ITSELF;
}

// An inlined function is logged with the return address of the one that holds it.
static bool is_inlined(struct stacks *stacks, const struct task *task,
                       const struct stack_frame *frame)
{
    size_t holder = task->frames.count;
    while (holder > 0 && task->frames.count - holder < DEEPEST_INLINING &&
           task->frames.items[holder - 1].return_address == frame->return_address)
        holder--;
    return holder < task->frames.count && (task->frames.items[holder].function != frame->function ||
                                           may_inline_itself(stacks, frame->function));
}

// A call from a function deeper in the stack shows that the frames above it are gone.
static void drop_abandoned_frames(struct stacks *stacks, struct task *task, const struct site *site)
{
    size_t keep = stacks_find_function(task, task->frames.count, site->function, 0);
    const struct stack_frame *frames = task->frames.items;
    // In a log that began in mid-run, the caller of the outermost frame has none of its own.
    if (keep == 0 && !(frames[0].call_site && frames[0].call_site->function == site->function))
        return;
    while (keep > 0 && keep < task->frames.count &&
           frames[keep].return_address == frames[keep - 1].return_address)
        keep++;
    stacks->counts.unwinds += keep < task->frames.count;
    frames_close(stacks, task, keep, FRAME_UNWOUND);
}

void call_log_entry(struct stacks *stacks, const struct event *event)
{
    struct task *task = stacks->hart->task;
    struct stack_frame frame;
    if (!frame_of(stacks, event, &frame))
        return;
    const struct site *site = frame.call_site;
    if (site && task->frames.count > 0 && task_top(task)->home != site->function) {
        if (is_inlined(stacks, task, &frame))
            frame.call_site = NULL; // the log has only the holder's
        else if (site->function->kind == FUNCTION_NAMED)
            drop_abandoned_frames(stacks, task, site);
    }
    frame_open(stacks, task, &frame);
}

// The innermost frame of the function, by preference with that return address, as a depth.
static size_t find_exited(const struct task *task, const struct stack_frame *exited)
{
    size_t innermost = 0;
    size_t depth = search_start(task, task->frames.count, (uintptr_t)exited->function);
    for (; depth > 0; depth--) {
        const struct stack_frame *frame = &task->frames.items[depth - 1];
        if (frame->function != exited->function)
            continue;
        if (!exited->call_site || frame->return_address == exited->return_address)
            return depth;
        innermost = innermost ? innermost : depth;
    }
    return innermost;
}

void call_log_exit(struct stacks *stacks, const struct event *event)
{
    struct task *task = stacks->hart->task;
    struct stack_frame frame;
    if (!frame_of(stacks, event, &frame))
        return;
    size_t depth = find_exited(task, &frame);
    if (depth == 0 && task->frames.count > 0 && frame.call_site &&
        frame.call_site->function == task_top(task)->home) {
        stacks->counts.guesses++; // its entry was lost
        return;
    }
    stacks->counts.unwinds += depth < task->frames.count;
    frames_close(stacks, task, depth, FRAME_UNWOUND);
    if (depth == 0) {
        frame.kind = FRAME_ROOT;
        stacks_root_found(stacks, task, frame, NULL);
    }
    frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
}
