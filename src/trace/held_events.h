// The queues in which program_order.c holds events back, in the order of the trace.
#pragma once

#include "trace/batch.h"

struct held_event {
    struct event event;
    uint64_t position;     // in the trace, counting events
    uint64_t cycles, time; // of an instruction: since the one before it in the trace
};

struct held_queue {
    struct held_event *items;
    size_t count, capacity;
    size_t head; // the items before it have been released
};

static inline struct held_event *held_end(const struct held_queue *queue)
{
    return queue->items + queue->count;
}

// NULL if the queue is empty.
static inline struct held_event *held_head(const struct held_queue *queue)
{
    return queue->head < queue->count ? &queue->items[queue->head] : NULL;
}

// The instruction that follows an event of the queue, or held_end.
static inline struct held_event *held_next_instruction(const struct held_queue *queue,
                                                       struct held_event *item)
{
    const struct held_event *end = held_end(queue);
    do
        item++;
    while (item < end && item->event.kind != EVENT_INSTRUCTION);
    return item;
}
