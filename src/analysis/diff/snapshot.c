// Copies what the report shows of one run at a difference, before the queue moves on.
#include "analysis/diff/pair.h"

#include <stdlib.h>

// The latest write to a register before `instruction`, among the events that are kept.
static struct writer writer_before(const struct hart_queue *queue, struct diff_event *instruction,
                                   uint32_t id)
{
    while ((instruction = hart_queue_before(queue, instruction))) {
        const struct diff_event *write = record_write(hart_queue_record(queue, instruction), id);
        if (write)
            return writer_of(instruction, write);
    }
    return (struct writer){.register_id = (uint16_t)id};
}

static void take_operands(struct snapshot *snapshot, const struct pair *pair, size_t side,
                          struct diff_event *instruction)
{
    const struct hart_queue *queue = &pair->queues[side];
    if (!(queue->side->facts->supplies & CONTENT_REGISTERS) && !queue->side->infers_writes)
        return; // no writer could be named
    uint32_t ids[DIFF_MAX_OPERANDS];
    size_t count = operands_of(pair, side, hart_queue_record(queue, instruction), ids);
    for (size_t i = 0; i < count; i++) {
        struct writer writer = hart_queue_writer(queue, ids[i]);
        // An instruction that has passed may have overwritten its own operand.
        if (writer.index == instruction->index)
            writer = writer_before(queue, instruction, ids[i]);
        snapshot->operands[snapshot->operand_count++] = writer;
    }
}

bool snapshot_take(struct snapshot *snapshot, const struct pair *pair, size_t side,
                   enum snapshot_kind kind, struct error *error)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct diff_event *head = queue->events.items + queue->head,
                      *latest = hart_queue_before(queue, head);
    struct diff_event *focus = kind == SNAPSHOT_OF_END ? latest : head, *first = focus;
    for (int i = 0; i < DIFF_CONTEXT && hart_queue_before(queue, first); i++)
        first = hart_queue_before(queue, first);
    size_t count = (size_t)(hart_queue_record(queue, focus).end - first);
    if (!array_reserve(&snapshot->events, count))
        return error_no_memory(error);
    memcpy(snapshot->events.items, first, count * sizeof *first);
    snapshot->events.count = count;
    snapshot->focus = (size_t)(focus - first);
    if (kind == SNAPSHOT_OF_VALUE || (kind == SNAPSHOT_OF_PC && latest))
        take_operands(snapshot, pair, side, kind == SNAPSHOT_OF_VALUE ? head : latest);

    struct bare_stack bare;
    bare_stack_take(&bare, &queue->stack->task, focus->pc, true);
    return backtrace_fill(&snapshot->stack, &bare, queue->side->run->program, error);
}

bool difference_take(struct difference *difference, struct pair *pair, bool is_of_pc,
                     struct error *error)
{
    *difference = (struct difference){is_of_pc, pair->mismatch};
    for (size_t side = 0; side < 2; side++) {
        hart_queue_enter(&pair->queues[side]);
        if (!snapshot_take(&difference->snapshots[side], pair, side,
                           is_of_pc ? SNAPSHOT_OF_PC : SNAPSHOT_OF_VALUE, error))
            return false;
    }
    return true;
}

void difference_free(struct difference *difference)
{
    for (size_t side = 0; side < 2; side++) {
        free(difference->snapshots[side].events.items);
        free(difference->snapshots[side].stack.frames.items);
    }
    *difference = (struct difference){0};
}
