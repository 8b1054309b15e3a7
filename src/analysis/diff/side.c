// Sets up a side, and logs its call stacks, with the start of main and the end of the program.
#include "analysis/diff/side.h"

#include "isa/operands.h"

#include <sys/param.h>

enum {
    FRAMES_OF_A_SWITCH = 2 * BACKTRACE_MAX_FRAMES
};

static bool note_landmark(void *context, const struct symbol *symbol)
{
    struct side *side = context;
    struct text name = text_of(symbol->name);
    if (text_is(name, "main") && !side->has_main) {
        side->has_main = true;
        side->main = symbol->start;
    } else if (text_is(name, "exit") || text_is(name, "_exit") || text_is(name, "_Exit")) {
        side->failed |= !map_put(&side->exits, symbol->start, true);
    }
    return true;
}

static bool is_main(const struct side *side, const struct stack_frame *frame)
{
    return side->has_main && frame->function->start == side->main &&
           frame->function->kind == FUNCTION_NAMED;
}

// `frame` is the new innermost one, or NULL.
static bool log_change(struct side *side, const struct hart *hart, size_t depth,
                       const struct stack_frame *frame, enum landmark landmark)
{
    if (side->chosen_hart && hart->id != *side->chosen_hart)
        return true;
    if (!array_reserve(&side->changes, 1))
        return false;
    struct stack_change *change = &side->changes.items[side->changes.count++];
    change->index = hart->instructions + 1;
    change->hart = hart->id;
    change->depth = (uint32_t)depth;
    change->landmark = (uint8_t)landmark;
    change->has_frame = frame != NULL;
    if (frame)
        change->frame = *frame;
    return true;
}

static bool opened(void *context, struct task *task, struct stack_frame *frame)
{
    struct side *side = context;
    bool is_exit =
        frame->function->kind == FUNCTION_NAMED && map_get(&side->exits, frame->function->start);
    enum landmark landmark = is_main(side, frame) ? LANDMARK_MAIN_ENTERED
                             : is_exit            ? LANDMARK_EXIT_CALLED
                                                  : LANDMARK_NONE;
    return task != task->hart->task ||
           log_change(side, task->hart, task->frames.count, frame, landmark);
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)cost;
    struct side *side = context;
    enum landmark landmark = !is_main(side, frame)   ? LANDMARK_NONE
                             : end == FRAME_RETURNED ? LANDMARK_MAIN_RETURNED
                                                     : LANDMARK_MAIN_LEFT;
    // A parked task's frame leaves the running one's as they are.
    size_t depth = task == task->hart->task ? task->frames.count - 1 : STACKS_MAX_DEPTH;
    return log_change(side, task->hart, depth, NULL, landmark);
}

static bool switched(void *context, struct task *task, struct task *parked)
{
    (void)parked;
    size_t count = task->frames.count;
    bool done = log_change(context, task->hart, 0, NULL, LANDMARK_NONE);
    for (size_t i = count - MIN(count, FRAMES_OF_A_SWITCH); done && i < count; i++)
        done = log_change(context, task->hart, i + 1, &task->frames.items[i], LANDMARK_NONE);
    return done;
}

bool side_open(struct side *side, struct error *error)
{
    struct program *program = side->run->program;
    side->facts = trace_facts(side->run->trace);
    side->infers_writes =
        isa_operands(side->isa)->destination && !(side->facts->supplies & CONTENT_REGISTERS);
    side->is_big_endian = program ? program_image(program, 0)->big_endian
                                  : isa_info(side->isa)->byte_order == ISA_BIG_ENDIAN;
    if (program)
        program_each_symbol(program, note_landmark, side);
    struct stack_listener listener = {side, .opened = opened, .closed = closed,
                                      .switched = switched};
    return run_start_stacks(side->run, &listener, error) != NULL;
}

void side_close(struct side *side)
{
    for (size_t i = 0; i < side->mirrors.count; i++)
        stack_mirror_free(side->mirrors.items[i].state);
    hart_table_free(&side->mirrors);
    free(side->changes.items);
    map_free(&side->exits);
    map_free(&side->assembly);
    arena_free(&side->storage);
}

void side_deliver_changes(struct side *side)
{
    for (size_t i = 0; i < side->changes.count && !side->failed; i++) {
        const struct stack_change *change = &side->changes.items[i];
        struct stack_mirror *mirror = hart_table_get(&side->mirrors, change->hart, sizeof *mirror);
        side->failed = !mirror || !stack_mirror_log(mirror, change);
    }
    side->changes.count = 0;
}

void side_keep_assembly(struct side *side, uint64_t pc, struct text assembly)
{
    if (map_get(&side->assembly, pc))
        return;
    assembly.start = arena_copy(&side->storage, assembly.start, assembly.length);
    struct text *kept = arena_copy(&side->storage, &assembly, sizeof assembly);
    side->failed |= !assembly.start || !kept || !map_put_pointer(&side->assembly, pc, kept);
}
