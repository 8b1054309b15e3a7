#include "analysis/diff/passing.h"

#include "isa/operands.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_TAKEN = 128 // events at a time, so that a queue reserves little room that it does not use
};

const struct diff_event *record_effect(struct record record, enum event_kind kind)
{
    for (const struct diff_event *effect = record.end; --effect > record.instruction;) {
        if (effect->kind == kind)
            return effect;
    }
    return NULL;
}

const struct diff_event *record_write(struct record record, uint32_t register_id)
{
    for (const struct diff_event *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind == EVENT_REGISTER_WRITE && effect->register_id == register_id)
            return effect;
    }
    return NULL;
}

// Without branches, since the kinds of effects follow no pattern.
static inline bool is_usual_effect(const struct event *event)
{
    unsigned expected = HAS_VALUE | (event->kind >= EVENT_LOAD) * HAS_ADDRESS;
    return (event->kind - (unsigned)EVENT_REGISTER_WRITE <= EVENT_STORE - EVENT_REGISTER_WRITE) &
           ((event->flags & (HAS_DIGITS | HAS_VALUE | HAS_ADDRESS | IS_INFERRED)) == expected) &
           (event->size <= sizeof event->value);
}

static void add_any_effect(struct hart_queue *queue, const struct event *event)
{
    struct side *side = queue->side;
    if (event->kind < EVENT_REGISTER_WRITE || event->kind > EVENT_TRAP)
        return;
    if (queue->added == 0)
        queue->initial_effects++;
    else if (array_reserve(&queue->events, diff_event_most_parts(event)))
        queue->events.count += diff_event_convert(event, side->address_mask, side->is_big_endian,
                                                  queue->events.items + queue->events.count);
    else
        side->failed = true;
}

size_t hart_queue_add(struct hart_queue *queue, const struct event *events, size_t count)
{
    struct side *side = queue->side;
    uint32_t hart = events->hart;
    if (events->kind != EVENT_INSTRUCTION && (queue->added == 0 || !is_usual_effect(events))) {
        add_any_effect(queue, events);
        return 1;
    }
    count = MIN(count, MAX_TAKEN);
    if (!array_reserve(&queue->events, count)) {
        side->failed = true;
        return count;
    }
    // Local copies: the compiler must assume that a store to an item changes the originals.
    struct diff_event *items = queue->events.items;
    size_t end = queue->events.count, newest = queue->newest, second = queue->second_newest;
    uint64_t added = queue->added, mask = side->address_mask;
    unsigned breaks = queue->breaks, common_flags = HAS_PC;
    const struct event *event = events;
    for (; event < events + count && event->hart == hart; event++, end++) {
        if (event->kind == EVENT_INSTRUCTION) {
            struct diff_event *item = &items[end];
            item->kind = EVENT_INSTRUCTION;
            item->size = event->size;
            item->flags = (uint16_t)((event->flags & ~(FOLLOWS_GAP | FOLLOWS_RESTART)) | breaks);
            item->opcode = event->opcode;
            item->pc = event->pc & mask;
            // Setting the two bit fields one by one would load what was just stored.
            item->value =
                (struct diff_event){.index = ++added, .privilege = (uint8_t)event->privilege}.value;
            item->moment = event->flags & HAS_TIME ? event->time : event->cycle;
            side_note_assembly(side, event->pc & mask, event);
            common_flags &= event->flags;
            breaks = 0;
            second = newest;
            newest = end;
        } else if (is_usual_effect(event)) {
            diff_event_set_effect(&items[end], event);
        } else {
            break;
        }
    }
    side->lacks_pcs |= !common_flags;
    queue->events.count = end;
    queue->newest = newest;
    queue->second_newest = second;
    queue->added = added;
    queue->breaks = breaks;
    return (size_t)(event - events);
}

size_t hart_queue_first_kept(const struct hart_queue *queue)
{
    size_t kept = queue->has_dumped ? HART_QUEUE_KEPT_OF_DUMPS : HART_QUEUE_KEPT;
    size_t first = queue->head - MIN(queue->head, kept);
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
    queue->newest -= MIN(queue->newest, spent);
    queue->second_newest -= MIN(queue->second_newest, spent);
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
    size_t limit = instruction == hart_queue_head(queue)
                       ? queue->events.count
                       : MIN(queue->events.count, queue->head + HART_QUEUE_HORIZON);
    return next < queue->events.items + limit ? next : NULL;
}

struct diff_event *hart_queue_before(const struct hart_queue *queue, struct diff_event *position)
{
    const struct diff_event *first = queue->events.items + hart_queue_first_kept(queue);
    while (position > first) {
        if ((--position)->kind == EVENT_INSTRUCTION)
            return position;
    }
    return NULL;
}

static void reverse(struct diff_event *first, struct diff_event *end)
{
    for (; end - first > 1; first++) {
        struct diff_event last = *--end;
        *end = *first;
        *first = last;
    }
}

void hart_queue_hoist(struct hart_queue *queue, struct diff_event *instruction)
{
    struct diff_event *head = hart_queue_head(queue),
                      *end = hart_queue_record(queue, instruction).end;
    reverse(head, instruction);
    reverse(instruction, end);
    reverse(head, end);
}

struct instruction hart_queue_decode(const struct hart_queue *queue,
                                     const struct diff_event *instruction)
{
    const struct program *program = queue->side->run->program;
    enum isa isa = queue->side->isa;
    bool has_opcode = instruction->flags & HAS_OPCODE;
    bool is_thumb = isa_info(isa)->has_thumb_state &&
                    (instruction->flags & IS_THUMB || instruction->size == 2 ||
                     (!has_opcode && program && program_is_thumb(program, instruction->pc)));
    struct instruction decoded = {.length = instruction->size};
    // An opcode may be only the start of its instruction, so there the file knows better.
    if (program && (!has_opcode || isa_info(isa)->has_any_length))
        decoded = instruction_at(program, isa, is_thumb, instruction->pc);
    if (has_opcode && decoded.kind == INSTRUCTION_UNKNOWN)
        decoded = instruction_of_opcode(isa, is_thumb, instruction->pc, instruction->opcode,
                                        instruction->size);
    if (decoded.kind == INSTRUCTION_UNKNOWN)
        decoded.length = instruction->size;
    return decoded;
}

bool hart_queue_follows(const struct hart_queue *queue, const struct diff_event *first,
                        const struct diff_event *second)
{
    unsigned length = hart_queue_decode(queue, first).length;
    return second->pc - first->pc - 1 < (length ? length : 4U);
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
