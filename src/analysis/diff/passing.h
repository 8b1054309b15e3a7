// Passing an instruction: taking it off the head of its queue. This is inline, since comparing
// equal runs does little else.
//
// There are two steps. After hart_queue_enter the call stack is the instruction's own, and the
// registers are still as it found them. hart_queue_leave applies its effects.
#pragma once

#include "analysis/diff/hart_queue.h"
#include "isa/registers.h"

// The slow halves.
void hart_queue_feed(struct hart_queue *queue, const struct diff_event *item, uint64_t pc);
void hart_queue_infer_write(struct hart_queue *queue, const struct diff_event *instruction);

// A queued event in the form that the stack engine takes.
static inline struct event hart_queue_engine_event(const struct hart_queue *queue,
                                                   const struct diff_event *item, uint64_t pc)
{
    return (struct event){.kind = item->kind,
                          .size = item->size,
                          .flags = item->flags & ~(HAS_TIME | HAS_CYCLE | IS_OUTSIDE),
                          .hart = queue->hart,
                          .opcode = item->opcode,
                          .pc = pc};
}

static inline void hart_queue_enter(struct hart_queue *queue)
{
    struct stacks *stacks = queue->side->stacks;
    const struct diff_event *head = &queue->events.items[queue->head];
    struct event event = hart_queue_engine_event(queue, head, head->pc);
    if (!stacks_follow(stacks, &event))
        hart_queue_feed(queue, head, head->pc);
    queue->was_outside = head->flags & IS_OUTSIDE;
    if (!(head->flags & IS_BESIDE_CORE)) {
        queue->was_repeat = queue->site == stacks->hart->node->site;
        queue->site = stacks->hart->node->site;
    }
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
    uint32_t sp = register_stack_pointer(side->isa);
    for (const struct diff_event *effect = instruction + 1; effect < head.end; effect++) {
        bool is_write = effect->kind == EVENT_REGISTER_WRITE;
        if (is_write)
            queue->writers[hart_queue_slot(effect->register_id)] = writer_of(instruction, effect);
        if (effect->kind == EVENT_TRAP)
            hart_queue_feed(queue, effect, effect->pc);
        else if (effect->kind == EVENT_STORE
                     ? side->has_task_variable
                     : effect->register_id == sp && effect->kind != EVENT_LOAD)
            hart_queue_feed(queue, effect, instruction->pc);
    }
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
