#include "analysis/callstack/backtrace.h"

static const char *name_of(const struct function *function)
{
    return function->kind == FUNCTION_NAMED || function->kind == FUNCTION_DISCOVERED
               ? function->name
               : NULL;
}

void bare_stack_take(struct bare_stack *bare, const struct task *task, uint64_t pc, bool has_pc)
{
    bare->items[0] = (struct bare_frame){NULL, pc, has_pc};
    bare->depth = 1;
    bare->has_more_frames = false;
    if (!task || task->frames.count == 0)
        return;
    bare->items[0].function = name_of(task_top(task)->function);
    for (size_t i = task->frames.count - 1; i > 0 && !bare->has_more_frames; i--) {
        const struct stack_frame *caller = &task->frames.items[i - 1];
        const struct site *site = task->frames.items[i].call_site;
        bare->has_more_frames = bare->depth == BACKTRACE_MAX_FRAMES;
        if (!caller->is_hidden && !bare->has_more_frames)
            bare->items[bare->depth++] =
                (struct bare_frame){name_of(caller->function), site ? site->pc : 0, site != NULL};
    }
}

static bool add_frames(struct backtrace *backtrace, struct bare_frame bare, struct program *program,
                       struct error *error)
{
    static const struct frame unknown = {0};
    struct location location = {.frames = &unknown, .depth = 1};
    if (program && bare.has_pc && !program_locate(program, bare.pc, &location, error))
        return false;
    for (size_t i = 0; i < location.depth; i++) {
        const struct frame *frame = &location.frames[i];
        const char *name = frame->function ? frame->function : location.symbol;
        name = name ? program_display_name(program, name) : bare.function;
        if (!array_push(&backtrace->frames,
                        (struct backtrace_frame){name, frame->path, frame->line}))
            return error_no_memory(error);
    }
    return true;
}

bool backtrace_fill(struct backtrace *backtrace, const struct bare_stack *bare,
                    struct program *program, struct error *error)
{
    backtrace->frames.count = 0;
    backtrace->shortens_names = program_shortens_names(program);
    backtrace->innermost = bare->items[0];
    backtrace->has_more_frames = bare->has_more_frames;
    for (size_t i = 0; i < bare->depth; i++) {
        if (!add_frames(backtrace, bare->items[i], program, error))
            return false;
    }
    return true;
}
