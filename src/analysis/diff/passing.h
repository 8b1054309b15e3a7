// How the head of a lane passes. It is all in line, since equal runs do little else.
//
// There are two steps. After lane_enter the call stack is the instruction's own, and the registers
// are still as it found them. lane_leave applies its effects.
#pragma once

#include "analysis/diff/hart_queue.h"

// The slow halves.
void lane_feed(struct lane *lane, const struct fact *fact, uint64_t pc);
void lane_infer_write(struct lane *lane, const struct fact *instruction);

// For the stack engine.
static inline struct event lane_event(const struct lane *lane, const struct fact *fact, uint64_t pc)
{
    return (struct event){.kind = fact->kind,
                          .size = fact->size,
                          .flags = fact->flags & ~(HAS_TIME | HAS_CYCLE | IS_OUTSIDE),
                          .hart = lane->hart,
                          .opcode = fact->opcode,
                          .pc = pc};
}

static inline void lane_enter(struct lane *lane)
{
    struct stacks *stacks = lane->side->stacks;
    const struct fact *head = &lane->facts.items[lane->head];
    struct event event = lane_event(lane, head, head->pc);
    if (!stacks_follow(stacks, &event))
        lane_feed(lane, head, head->pc);
    lane->was_outside = head->flags & IS_OUTSIDE;
    if (!(head->flags & IS_BESIDE_CORE)) {
        lane->was_repeat = lane->site == stacks->hart->site;
        lane->site = stacks->hart->site;
    }
}

// Control registers share slots, which is harmless as few are in use.
static inline size_t lane_slot(uint32_t id)
{
    return id < REGISTER_CONTROL ? (id >> 8 & 3) * 64 + (id & 63) : 256 + id % 127;
}

static inline void lane_leave(struct lane *lane, struct record head)
{
    const struct side *side = lane->side;
    const struct fact *instruction = head.instruction;
    uint32_t sp = side->stacks->sp_register;
    for (const struct fact *effect = instruction + 1; effect < head.end; effect++) {
        bool is_write = effect->kind == EVENT_REGISTER_WRITE;
        if (is_write)
            lane->writers[lane_slot(effect->register_id)] = writer_of(instruction, effect);
        if (effect->kind == EVENT_TRAP)
            lane_feed(lane, effect, effect->pc);
        else if (effect->register_id == sp && (is_write || effect->kind == EVENT_REGISTER_VALUE))
            lane_feed(lane, effect, instruction->pc);
    }
    if (record_has_dump(head))
        lane->has_dumped = true;
    if (side->infers_writes)
        lane_infer_write(lane, instruction);
    lane->head = (size_t)(head.end - lane->facts.items);
}

static inline void lane_pass(struct lane *lane)
{
    lane_enter(lane);
    lane_leave(lane, lane_record(lane, lane_head(lane)));
}
