#include "analysis/diff/pair.h"

#include <stdlib.h>

// The instruction before a position in the lane; NULL if none is kept.
static struct fact *instruction_before(const struct lane *lane, struct fact *position)
{
    const struct fact *first = lane->facts.items + lane_first_kept(lane);
    while (position > first) {
        if ((--position)->kind == EVENT_INSTRUCTION)
            return position;
    }
    return NULL;
}

// Among the facts that are kept.
static struct writer writer_before(const struct lane *lane, struct fact *instruction, uint32_t id)
{
    while ((instruction = instruction_before(lane, instruction))) {
        const struct fact *write = record_write(lane_record(lane, instruction), id);
        if (write)
            return writer_of(instruction, write);
    }
    return (struct writer){.register_id = (uint16_t)id};
}

static void take_operands(struct scene *scene, const struct pair *pair, size_t side,
                          struct fact *instruction)
{
    const struct lane *lane = &pair->lanes[side];
    if (!(lane->side->facts->supplies & CONTENT_REGISTERS) && !lane->side->infers_writes)
        return; // no writer could be named
    uint32_t ids[DIFF_MAX_OPERANDS];
    size_t count = operands_of(pair, side, lane_record(lane, instruction), ids);
    for (size_t i = 0; i < count; i++) {
        struct writer writer = lane_writer(lane, ids[i]);
        // An instruction that has passed may have overwritten its own operand.
        if (writer.index == instruction->index)
            writer = writer_before(lane, instruction, ids[i]);
        scene->operands[scene->operand_count++] = writer;
    }
}

bool scene_take(struct scene *scene, const struct pair *pair, size_t side, enum scene_kind kind,
                struct error *error)
{
    const struct lane *lane = &pair->lanes[side];
    struct fact *head = lane->facts.items + lane->head, *latest = instruction_before(lane, head);
    struct fact *focus = kind == SCENE_OF_END ? latest : head, *first = focus;
    for (int i = 0; i < DIFF_CONTEXT && instruction_before(lane, first); i++)
        first = instruction_before(lane, first);
    size_t count = (size_t)(lane_record(lane, focus).end - first);
    if (!array_reserve(&scene->facts, count))
        return error_no_memory(error);
    memcpy(scene->facts.items, first, count * sizeof *first);
    scene->facts.count = count;
    scene->focus = (size_t)(focus - first);
    if (kind == SCENE_OF_VALUE || (kind == SCENE_OF_PC && latest))
        take_operands(scene, pair, side, kind == SCENE_OF_VALUE ? head : latest);

    struct bare_stack bare;
    bare_stack_take(&bare, lane_task(lane), focus->pc, true);
    return backtrace_fill(&scene->stack, &bare, lane->side->run->program, error);
}

void scene_free(struct scene *scene)
{
    free(scene->facts.items);
    free(scene->stack.frames.items);
}
