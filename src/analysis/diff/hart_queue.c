#include "analysis/diff/passing.h"

#include "isa/riscv_opcode.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_TAKEN = 128,      // events at a time, so that a hart takes little room that it does not use
    STREAM_REGISTERS = 3, // Snitch's ft0 to ft2, for which several results can be under way
};

const struct fact *record_write(struct record record, uint32_t register_id)
{
    for (const struct fact *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind == EVENT_REGISTER_WRITE && effect->register_id == register_id)
            return effect;
    }
    return NULL;
}

// Moves a late effect, which lies just past the lane's facts, to the instruction at `pc`. False if
// that is not found.
static bool attach_late(struct lane *lane, const struct fact *late, uint64_t pc)
{
    struct fact *items = lane->facts.items, *place = NULL, effect = *late;
    size_t count = lane->facts.count = (size_t)(late - items);
    bool is_write = effect.kind == EVENT_REGISTER_WRITE;
    size_t first = MAX(lane->head, count - MIN(count, LANE_HORIZON));
    for (size_t i = count; (effect.flags & HAS_PC) && i-- > first;) {
        if (items[i].kind != EVENT_INSTRUCTION || items[i].pc != pc)
            continue;
        struct record record = lane_record(lane, &items[i]);
        if (place && record_write(record, effect.register_id))
            break;
        place = record.end - record.instruction <= LANE_MAX_EFFECTS ? record.end : NULL;
        // A result that is shown just as its instruction is issued again is of the issue before.
        bool may_be_earlier =
            record.end == items + count || effect.register_id - REGISTER_FLOAT < STREAM_REGISTERS;
        if (!is_write || !may_be_earlier)
            break;
    }
    if (!place)
        return false;
    memmove(place + 1, place, (size_t)(items + count - place) * sizeof *place);
    *place = effect;
    return true;
}

static bool is_compared_effect(const struct event *event)
{
    // Of other banks, traces show much that the instruction does not read.
    if (event->kind == EVENT_REGISTER_VALUE)
        return event->register_id < REGISTER_FLOAT;
    return event->kind >= EVENT_REGISTER_WRITE && event->kind <= EVENT_TRAP;
}

_Static_assert(offsetof(struct fact, size) == offsetof(struct event, size) &&
                   offsetof(struct fact, flags) == offsetof(struct event, flags),
               "a fact begins as an event does");

size_t lane_add(struct lane *lane, const struct event *events, size_t count)
{
    struct side *side = lane->side;
    uint32_t hart = events->hart;
    count = MIN(count, MAX_TAKEN);
    if (!array_reserve(&lane->facts, count)) {
        side->failed = true;
        return count;
    }
    // In variables, since a store to a fact could otherwise have changed any of them.
    struct fact *fact = lane->facts.items + lane->facts.count;
    uint64_t added = lane->added, mask = side->address_mask;
    unsigned room = lane->effects_room;
    const struct event *event = events;
    for (; event < events + count && event->hart == hart; event++) {
        memcpy(fact, event, offsetof(struct fact, opcode));
        fact->opcode = event->opcode;
        if (event->kind == EVENT_INSTRUCTION) {
            fact->pc = event->pc & mask;
            fact->value = 0; // so that the two parts of it need not be read first
            fact->index = ++added;
            fact->privilege = (uint8_t)event->privilege;
            fact->moment = event->flags & HAS_TIME ? event->time : event->cycle;
            side_note_assembly(side, fact->pc, event);
            fact++;
            room = LANE_MAX_EFFECTS;
        } else if (room > 0 && is_compared_effect(event)) {
            fact->address = event->kind == EVENT_TRAP ? event->pc & mask : event->address;
            fact->value = event->value;
            room--;
            fact += !(event->flags & IS_LATE) || attach_late(lane, fact, event->pc & mask);
        }
    }
    lane->facts.count = (size_t)(fact - lane->facts.items);
    lane->added = added;
    lane->effects_room = room;
    return (size_t)(event - events);
}

size_t lane_first_kept(const struct lane *lane)
{
    size_t first = lane->head - MIN(lane->head, LANE_KEPT);
    while (first > 0 && lane->facts.items[first].kind != EVENT_INSTRUCTION)
        first--;
    return first;
}

void lane_compact(struct lane *lane, size_t slack)
{
    size_t spent = lane_first_kept(lane), rest = lane->facts.count - spent;
    if (spent <= rest / 2 + slack)
        return;
    memmove(lane->facts.items, lane->facts.items + spent, rest * sizeof(struct fact));
    lane->head -= spent;
    lane->facts.count = rest;
    // A lane that keeps pace would only grow again, so it is left its room.
    size_t capacity = rest + rest / 2 + 2 * slack;
    if (lane->facts.capacity <= capacity + 4 * (slack + LANE_HORIZON))
        return;
    struct fact *smaller = realloc(lane->facts.items, capacity * sizeof *smaller);
    if (smaller) {
        lane->facts.items = smaller;
        lane->facts.capacity = capacity;
    }
}

struct fact *lane_after(const struct lane *lane, struct fact *instruction)
{
    struct fact *next = lane_record(lane, instruction).end;
    size_t limit = MIN(lane->facts.count, lane->head + LANE_HORIZON);
    return next < lane->facts.items + limit ? next : NULL;
}

void lane_hoist(struct lane *lane, struct fact *instruction)
{
    struct fact *head = lane_head(lane), *end = lane_record(lane, instruction).end;
    for (size_t left = (size_t)(end - instruction); left > 0; left--) {
        struct fact last = end[-1];
        memmove(head + 1, head, (size_t)(end - 1 - head) * sizeof *head);
        *head = last;
    }
}

struct instruction lane_decode(const struct lane *lane, const struct fact *instruction)
{
    struct event event = lane_event(lane, instruction, instruction->pc);
    const struct site *site = code_executed(lane->side->code, &event);
    lane->side->failed |= !site;
    return site ? site->instruction : (struct instruction){0};
}

bool lane_follows(const struct lane *lane, const struct fact *first, const struct fact *second)
{
    unsigned length = lane_decode(lane, first).length;
    return second->pc - first->pc - 1 < (length ? length : 4U);
}

void lane_feed(struct lane *lane, const struct fact *fact, uint64_t pc)
{
    struct event event = lane_event(lane, fact, pc);
    if (fact->kind != EVENT_INSTRUCTION)
        event.value = fact->value;
    lane->side->fed = lane;
    lane->side->failed |= !stacks_feed(lane->side->stacks, &event);
    if (fact->kind == EVENT_INSTRUCTION)
        lane->stacks_hart = lane->side->stacks->hart;
}

void lane_infer_write(struct lane *lane, const struct fact *instruction)
{
    if ((instruction->flags & (HAS_OPCODE | IS_UNRETIRED)) != HAS_OPCODE)
        return;
    struct fact write = {
        .register_id = riscv_destination(instruction->opcode, side_register_size(lane->side))};
    lane->writers[lane_slot(write.register_id)] = writer_of(instruction, &write);
}

struct writer lane_writer(const struct lane *lane, uint32_t register_id)
{
    const struct writer *writer = &lane->writers[lane_slot(register_id)];
    return writer->register_id == register_id
               ? *writer
               : (struct writer){.register_id = (uint16_t)register_id};
}
