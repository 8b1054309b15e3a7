// Sets up a side, and watches its call stacks for the start of main and the end of the program.
#include "analysis/diff/hart_queue.h"
#include "isa/operands.h"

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

static bool opened(void *context, struct task *task, struct stack_frame *frame)
{
    (void)task;
    struct side *side = context;
    struct hart_queue *queue = side->fed;
    if (is_main(side, frame)) {
        queue->main_depth++;
        queue->has_entered_main = true;
        queue->has_finished = false;
    } else if (frame->function->kind == FUNCTION_NAMED &&
               map_get(&side->exits, frame->function->start)) {
        queue->has_finished = true;
    }
    return true;
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)task;
    (void)cost;
    struct side *side = context;
    struct hart_queue *queue = side->fed;
    if (is_main(side, frame) && queue->main_depth > 0 && --queue->main_depth == 0)
        queue->has_finished |= end == FRAME_RETURNED;
    return true;
}

bool side_open(struct side *side, struct error *error)
{
    struct program *program = side->run->program;
    side->facts = trace_facts(side->run->trace);
    side->infers_writes =
        isa_operands(side->isa)->destination && !(side->facts->supplies & CONTENT_REGISTERS);
    side->has_task_variable = side->run->stack_options.task_variable != NULL;
    if (program)
        program_each_symbol(program, note_landmark, side);
    struct stack_listener listener = {side, .opened = opened, .closed = closed};
    return (side->code = code_create(program, side->isa, error)) &&
           (side->stacks =
                stacks_create(side->code, &side->run->stack_options, &listener, NULL, error));
}

void side_close(struct side *side)
{
    stacks_free(side->stacks);
    code_free(side->code);
    map_free(&side->exits);
    map_free(&side->assembly);
    arena_free(&side->storage);
}

void side_keep_assembly(struct side *side, uint64_t pc, struct text assembly)
{
    if (map_get(&side->assembly, pc))
        return;
    assembly.start = arena_copy(&side->storage, assembly.start, assembly.length);
    struct text *kept = arena_copy(&side->storage, &assembly, sizeof assembly);
    side->failed |= !assembly.start || !kept || !map_put_pointer(&side->assembly, pc, kept);
}
