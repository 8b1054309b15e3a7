#include "analysis/diff/passing.h"

#include "formats/riscv/opcode.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_TAKEN = 256,      // events at a time, so that a hart takes little room that it does not use
    STREAM_REGISTERS = 3, // Snitch's ft0 to ft2, for which several results can be under way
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

static bool opened(void *context, struct task *task, struct stack_frame *frame)
{
    (void)task;
    struct side *side = context;
    struct lane *lane = side->fed;
    if (is_main(side, frame)) {
        lane->main_depth++;
        lane->has_entered_main = true;
        lane->has_finished = false;
    } else if (frame->function->kind == FUNCTION_NAMED &&
               map_get(&side->exits, frame->function->start)) {
        lane->has_finished = true;
    }
    return true;
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)task;
    (void)cost;
    struct side *side = context;
    struct lane *lane = side->fed;
    if (is_main(side, frame) && lane->main_depth > 0 && --lane->main_depth == 0)
        lane->has_finished |= end == FRAME_RETURNED;
    return true;
}

bool side_open(struct side *side, struct error *error)
{
    struct program *program = side->run->program;
    side->facts = trace_facts(side->run->trace);
    side->infers_writes = side_is_riscv(side) && !(side->facts->supplies & CONTENT_REGISTERS);
    if (program)
        program_each_symbol(program, note_landmark, side);
    struct stack_listener listener = {side, .opened = opened, .closed = closed};
    return (side->code = code_create(program, side->isa, error)) &&
           (side->stacks = stacks_create(side->code, NULL, &listener, error));
}

void side_close(struct side *side)
{
    stacks_free(side->stacks);
    code_free(side->code);
    map_free(&side->exits);
    map_free(&side->assembly);
    arena_free(&side->storage);
}

static void keep_assembly(struct side *side, uint64_t pc, struct text assembly)
{
    assembly.start = arena_copy(&side->storage, assembly.start, assembly.length);
    struct text *kept = arena_copy(&side->storage, &assembly, sizeof assembly);
    side->failed |= !assembly.start || !kept || !map_put_pointer(&side->assembly, pc, kept);
}

const struct fact *record_write(struct record record, uint32_t register_id)
{
    for (const struct fact *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind == EVENT_REGISTER_WRITE && effect->register_id == register_id)
            return effect;
    }
    return NULL;
}

// Moves the newest fact, a late effect, to the instruction at `pc`. False if that is not found.
static bool settle_late(struct lane *lane, uint64_t pc)
{
    struct fact *items = lane->facts.items, *place = NULL;
    size_t count = --lane->facts.count;
    struct fact effect = items[count];
    bool is_write = effect.kind == EVENT_REGISTER_WRITE;
    size_t first = MAX(lane->head, count - MIN(count, LANE_HORIZON));
    for (size_t i = count; (effect.flags & HAS_PC) && i-- > first;) {
        if (items[i].kind != EVENT_INSTRUCTION || items[i].pc != pc)
            continue;
        struct record record = lane_record(lane, &items[i]);
        if (place && record_write(record, effect.register_id))
            break;
        place = record.end - record.instruction <= LANE_MAX_EFFECTS ? record.end : NULL;
        if (!is_write || effect.register_id - REGISTER_FLOAT >= STREAM_REGISTERS)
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
        uint64_t pc = event->pc & mask;
        fact->kind = event->kind;
        fact->size = event->size;
        fact->flags = event->flags;
        fact->opcode = event->opcode;
        if (event->kind == EVENT_INSTRUCTION) {
            fact->pc = pc;
            fact->index = ++added;
            fact->moment = event->flags & HAS_TIME ? event->time : event->cycle;
            fact++;
            room = LANE_MAX_EFFECTS;
            if (event->assembly.length > 0 && !map_get(&side->assembly, pc))
                keep_assembly(side, pc, event_span(event, event->assembly));
        } else if (room > 0 && is_compared_effect(event)) {
            fact->address = event->kind == EVENT_TRAP ? pc : event->address;
            fact->value = event->value;
            room--;
            lane->facts.count = (size_t)(fact + 1 - lane->facts.items);
            fact += !(event->flags & IS_LATE) || settle_late(lane, pc);
        }
    }
    lane->facts.count = (size_t)(fact - lane->facts.items);
    lane->added = added;
    lane->effects_room = room;
    return (size_t)(event - events);
}

void lane_compact(struct lane *lane, size_t slack)
{
    size_t spent = lane->head - MIN(lane->head, LANE_KEPT), rest = lane->facts.count - spent;
    if (spent <= rest / 2 + slack)
        return;
    memmove(lane->facts.items, lane->facts.items + spent, rest * sizeof(struct fact));
    lane->head -= spent;
    lane->facts.count = rest;
    size_t capacity = rest + rest / 2 + 2 * slack;
    struct fact *smaller = lane->facts.capacity > capacity + 4 * slack
                               ? realloc(lane->facts.items, capacity * sizeof *smaller)
                               : NULL;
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

void lane_feed(struct lane *lane, const struct fact *fact, uint64_t pc)
{
    struct event event = lane_event(lane, fact, pc);
    if (fact->kind != EVENT_INSTRUCTION)
        event.value = fact->value;
    lane->side->fed = lane;
    lane->side->failed |= !stacks_feed(lane->side->stacks, &event);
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

const struct task *lane_task(const struct lane *lane)
{
    const struct stacks *stacks = lane->side->stacks;
    for (size_t i = 0; i < stacks->harts.count; i++) {
        if (stacks->harts.items[i]->id == lane->hart)
            return stacks->harts.items[i]->task;
    }
    return NULL;
}
