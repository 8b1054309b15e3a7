// Ranges: instructions that ran in a straight line, such as one of QEMU's translated blocks.
//
// A reader interns each range once, and then reports every pass through it as one EVENT_RANGE: the
// range, the first of its instructions that ran, and how many did. A range may hold calls and cross
// functions; whoever needs it cut there, cuts it.
//
// The event's `pc` is that of the first instruction that ran. Its hart, privilege and flags hold
// for all of them, but IS_UNRETIRED only for the last. Its time and cycle are those of the last,
// which is therefore charged with the cycles of the whole range.
#pragma once

#include "base/map.h"
#include "trace/batch.h"

enum {
    RANGE_MAX_INSTRUCTIONS = UINT16_MAX,
    RANGE_MAX_ASSEMBLY = UINT16_MAX, // bytes for one instruction; more are dropped
};

struct range_instruction {
    uint64_t pc;
    struct text assembly; // may be empty
    uint32_t opcode;
    uint16_t flags; // HAS_OPCODE and IS_THUMB
    uint8_t size;   // 0 if unknown
};

// It never changes or moves, so any thread may read it until the trace is closed.
struct instruction_range {
    uint32_t index; // 0, 1, 2 and so on in the order of interning, for a view's own arrays
    uint32_t count;
    const struct range_instruction *instructions;
};

// The ranges of one trace. A zeroed table is empty.
struct range_table {
    struct map by_hash;
    struct arena ranges; // apart from the rest, since every event is looked up by its index
    struct arena instructions;
};

// The range with exactly these instructions, from 1 to RANGE_MAX_INSTRUCTIONS of them. They and
// their text are copied if it is new. NULL when memory runs out. A reader calls this in `read` or
// in `resolve`, but not in both, since they run at the same time.
const struct instruction_range *
range_intern(struct range_table *table, const struct range_instruction *instructions, size_t count);

void range_table_free(struct range_table *table);

// Appends the event for a pass through `count` instructions from `first`.
static inline struct event *batch_add_range(struct batch *batch,
                                            const struct instruction_range *range, size_t first,
                                            size_t count)
{
    struct event *added = batch_add_blank(batch);
    added->kind = EVENT_RANGE;
    added->flags = HAS_PC;
    added->pc = range->instructions[first].pc;
    added->range = range;
    added->first = (uint16_t)first;
    added->count = (uint16_t)count;
    return added;
}

// Instruction `n` of those that a range event says ran.
static inline const struct range_instruction *event_range_instruction(const struct event *event,
                                                                      size_t n)
{
    return &event->range->instructions[event->first + n];
}

// Turns the ranges among a batch's events into instructions, a batch at a time. A zeroed one has
// nothing left to expand.
struct range_expansion {
    struct events events;
    size_t next; // index in `events`
    size_t done; // instructions of that event that were already delivered
};

// Takes the batch's events.
void range_expansion_start(struct range_expansion *expansion, struct batch *batch);

// Appends the next events to the batch, until it is full.
void range_expansion_fill(struct range_expansion *expansion, struct batch *batch);

static inline bool range_expansion_has_more(const struct range_expansion *expansion)
{
    return expansion->next < expansion->events.count;
}

void range_expansion_free(struct range_expansion *expansion);
