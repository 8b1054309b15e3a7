// Passing an instruction: taking it off the head of its queue. This is inline, since comparing
// equal runs does little else.
//
// There are two steps. After hart_queue_enter the call stack is the instruction's own, and the
// registers are still as it found them. hart_queue_leave applies its effects.
#pragma once

#include "analysis/diff/hart_queue.h"
#include "isa/registers.h"

// The slow half of hart_queue_leave.
void hart_queue_infer_write(struct hart_queue *queue, const struct diff_event *instruction);

// It may be called more than once for an instruction.
static inline void hart_queue_enter(struct hart_queue *queue)
{
    const struct diff_event *head = &queue->events.items[queue->head];
    if (head->index >= queue->stack->quiet_until && !stack_mirror_replay(queue->stack, head->index))
        queue->side->failed = true;
}

// A register's index in `writers`. Control registers share slots, which is harmless as few are in
// use.
static inline size_t hart_queue_slot(uint32_t id)
{
    return id < REGISTER_CONTROL ? (id >> 8 & 3) * 64 + (id & 63) : 256 + id % 127;
}

static inline void hart_queue_leave(struct hart_queue *queue, struct record head)
{
    const struct side *side = queue->side;
    const struct diff_event *instruction = head.instruction;
    for (const struct diff_event *effect = instruction + 1; effect < head.end; effect++) {
        if (effect->kind == EVENT_REGISTER_WRITE && effect->offset == 0)
            queue->writers[hart_queue_slot(effect->register_id)] = writer_of(instruction, effect);
    }
    queue->was_outside = instruction->flags & IS_OUTSIDE;
    if (hart_queue_has_dump(queue, head))
        queue->has_dumped = true;
    if (side->infers_writes)
        hart_queue_infer_write(queue, instruction);
    queue->head = (size_t)(head.end - queue->events.items);
}

static inline void hart_queue_pass(struct hart_queue *queue)
{
    hart_queue_enter(queue);
    hart_queue_leave(queue, hart_queue_record(queue, hart_queue_head(queue)));
}
