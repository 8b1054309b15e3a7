#include "analysis/diff/passing.h"

#include "isa/operands.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_TAKEN = 128 // events at a time, so that a queue reserves little room that it does not use
};

const struct diff_event *record_write(struct record record, uint32_t register_id)
{
    for (const struct diff_event *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind == EVENT_REGISTER_WRITE && effect->register_id == register_id)
            return effect;
    }
    return NULL;
}

static bool is_compared_effect(const struct event *event)
{
    if (event->flags & IS_LATE) // its instruction was not found
        return false;
    // Traces show float and control registers that the instruction does not read.
    if (event->kind == EVENT_REGISTER_VALUE)
        return event->register_id < REGISTER_FLOAT;
    return event->kind >= EVENT_REGISTER_WRITE && event->kind <= EVENT_TRAP;
}

size_t hart_queue_add(struct hart_queue *queue, const struct event *events, size_t count)
{
    struct side *side = queue->side;
    uint32_t hart = events->hart;
    count = MIN(count, MAX_TAKEN);
    if (!array_reserve(&queue->events, count)) {
        side->failed = true;
        return count;
    }
    // Local copies: the compiler must assume that a store to an item changes the originals.
    struct diff_event *item = queue->events.items + queue->events.count;
    uint64_t added = queue->added, mask = side->address_mask;
    unsigned room = queue->effects_room;
    const struct event *event = events;
    for (; event < events + count && event->hart == hart; event++) {
        item->kind = event->kind;
        item->size = event->size;
        item->flags = (uint16_t)event->flags;
        item->opcode = event->opcode;
        if (event->kind == EVENT_INSTRUCTION) {
            item->pc = event->pc & mask;
            item->value = 0; // so that setting its two bit fields needs no load
            item->index = ++added;
            item->privilege = (uint8_t)event->privilege;
            item->moment = event->flags & HAS_TIME ? event->time : event->cycle;
            side_note_assembly(side, item->pc, event);
            item++;
            room = HART_QUEUE_MAX_EFFECTS;
        } else if (room > 0 && is_compared_effect(event)) {
            item->address = event->kind == EVENT_TRAP ? event->pc & mask : event->address;
            item->value = event->value;
            room--;
            item++;
        }
    }
    queue->events.count = (size_t)(item - queue->events.items);
    queue->added = added;
    queue->effects_room = room;
    return (size_t)(event - events);
}

size_t hart_queue_first_kept(const struct hart_queue *queue)
{
    size_t first = queue->head - MIN(queue->head, HART_QUEUE_KEPT);
    while (first > 0 && queue->events.items[first].kind != EVENT_INSTRUCTION)
        first--;
    return first;
}

void hart_queue_compact(struct hart_queue *queue, size_t slack)
{
    size_t spent = hart_queue_first_kept(queue), rest = queue->events.count - spent;
    if (spent <= rest / 2 + slack)
        return;
    memmove(queue->events.items, queue->events.items + spent, rest * sizeof(struct diff_event));
    queue->head -= spent;
    queue->events.count = rest;
    // A queue that keeps pace would only grow again, so it is left its room.
    size_t capacity = rest + rest / 2 + 2 * slack;
    if (queue->events.capacity <= capacity + 4 * (slack + HART_QUEUE_HORIZON))
        return;
    struct diff_event *smaller = realloc(queue->events.items, capacity * sizeof *smaller);
    if (smaller) {
        queue->events.items = smaller;
        queue->events.capacity = capacity;
    }
}

struct diff_event *hart_queue_after(const struct hart_queue *queue, struct diff_event *instruction)
{
    struct diff_event *next = hart_queue_record(queue, instruction).end;
    size_t limit = MIN(queue->events.count, queue->head + HART_QUEUE_HORIZON);
    return next < queue->events.items + limit ? next : NULL;
}

void hart_queue_hoist(struct hart_queue *queue, struct diff_event *instruction)
{
    struct diff_event *head = hart_queue_head(queue),
                      *end = hart_queue_record(queue, instruction).end;
    for (size_t left = (size_t)(end - instruction); left > 0; left--) {
        struct diff_event last = end[-1];
        memmove(head + 1, head, (size_t)(end - 1 - head) * sizeof *head);
        *head = last;
    }
}

struct instruction hart_queue_decode(const struct hart_queue *queue,
                                     const struct diff_event *instruction)
{
    struct event event = hart_queue_engine_event(queue, instruction, instruction->pc);
    const struct site *site = code_executed(queue->side->code, &event);
    queue->side->failed |= !site;
    return site ? site->instruction : (struct instruction){0};
}

bool hart_queue_follows(const struct hart_queue *queue, const struct diff_event *first,
                        const struct diff_event *second)
{
    unsigned length = hart_queue_decode(queue, first).length;
    return second->pc - first->pc - 1 < (length ? length : 4U);
}

void hart_queue_feed(struct hart_queue *queue, const struct diff_event *item, uint64_t pc)
{
    struct event event = hart_queue_engine_event(queue, item, pc);
    if (item->kind != EVENT_INSTRUCTION) {
        event.address = item->address;
        event.value = item->value;
    }
    queue->side->fed = queue;
    queue->side->failed |= !stacks_feed(queue->side->stacks, &event);
    if (item->kind == EVENT_INSTRUCTION)
        queue->stacks_hart = queue->side->stacks->hart;
}

void hart_queue_infer_write(struct hart_queue *queue, const struct diff_event *instruction)
{
    if ((instruction->flags & (HAS_OPCODE | IS_UNRETIRED)) != HAS_OPCODE)
        return;
    enum isa isa = queue->side->isa;
    struct diff_event write = {
        .register_id = isa_operands(isa)->destination(instruction->opcode, isa_word_size(isa))};
    queue->writers[hart_queue_slot(write.register_id)] = writer_of(instruction, &write);
}

struct writer hart_queue_writer(const struct hart_queue *queue, uint32_t register_id)
{
    const struct writer *writer = &queue->writers[hart_queue_slot(register_id)];
    return writer->register_id == register_id
               ? *writer
               : (struct writer){.register_id = (uint16_t)register_id};
}
