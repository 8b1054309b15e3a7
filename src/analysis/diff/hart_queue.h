// One hart of one run: the instructions that wait to be compared, and what those before have left.
//
// A late result is put back with its instruction while that waits. So the newest facts are not
// settled. A comparison stays LANE_HORIZON behind them, and where it must look ahead, which it does
// no further than that, twice as far: its result cannot depend on where batches end.
#pragma once

#include "analysis/diff/side.h"
#include "trace/effects.h"

enum {
    LANE_HORIZON = 1024, // in facts
    LANE_MAX_EFFECTS = 500,
    LANE_KEPT = 256, // facts that have passed, for a scene; more, to keep an instruction whole
    LANE_WRITERS = 384,
};

struct lane {
    struct side *side;
    uint32_t hart;
    ARRAY(struct fact) facts; // some that have passed are kept before `head`
    size_t head;
    uint64_t added;        // instructions
    unsigned effects_room; // of the newest

    // Of the instructions that have passed.
    const struct hart *stacks_hart; // NULL before the first
    const struct site *site;        // the latest; likewise
    bool was_outside, was_repeat, has_dumped;
    size_t main_depth;
    bool has_entered_main;
    bool has_finished; // main has returned, or exit was called
    struct writer writers[LANE_WRITERS];
};

// Takes some events from the first on, all of its hart, and returns how many. Here and below,
// running out of memory sets the side's `failed`.
size_t lane_add(struct lane *lane, const struct event *events, size_t count);

// Gives back the room of what has passed, once that is well over `slack` facts.
void lane_compact(struct lane *lane, size_t slack);

// Whether the head has all its effects.
static inline bool lane_is_settled(const struct lane *lane)
{
    return lane->side->has_ended || lane->facts.count - lane->head > LANE_HORIZON;
}

// Whether all that lane_after can reach has.
static inline bool lane_is_ready(const struct lane *lane)
{
    return lane->side->has_ended || lane->facts.count - lane->head > 2 * (size_t)LANE_HORIZON;
}

// The instruction that is next; NULL if there is none.
static inline struct fact *lane_head(const struct lane *lane)
{
    return lane->head < lane->facts.count ? &lane->facts.items[lane->head] : NULL;
}

// About how many instructions wait: some may have changed places.
static inline uint64_t lane_waiting(const struct lane *lane)
{
    return lane_head(lane) ? lane->added - lane_head(lane)->index + 1 : 0;
}

// Where the instructions that have passed and are kept begin.
size_t lane_first_kept(const struct lane *lane);

// An instruction with its effects.
struct record {
    struct fact *instruction, *end;
};

static inline struct record lane_record(const struct lane *lane, struct fact *instruction)
{
    struct fact *end = instruction + 1, *limit = lane->facts.items + lane->facts.count;
    while (end < limit && end->kind != EVENT_INSTRUCTION)
        end++;
    return (struct record){instruction, end};
}

// Whether it shows all registers, not only the instruction's operands.
static inline bool record_has_dump(struct record record)
{
    // Values come before the other effects.
    return record.end - record.instruction > SMALLEST_DUMP &&
           record.instruction[SMALLEST_DUMP].kind == EVENT_REGISTER_VALUE;
}

// Or NULL.
const struct fact *record_write(struct record record, uint32_t register_id);

// The instruction after one that waits; NULL past the end or the horizon.
struct fact *lane_after(const struct lane *lane, struct fact *instruction);

// Makes an instruction that waits the head.
void lane_hoist(struct lane *lane, struct fact *instruction);

// What an instruction does to the flow of control.
struct instruction lane_decode(const struct lane *lane, const struct fact *instruction);

// Whether the second instruction lies right after the first.
bool lane_follows(const struct lane *lane, const struct fact *first, const struct fact *second);

static inline struct writer writer_of(const struct fact *instruction, const struct fact *write)
{
    return (struct writer){
        .index = instruction->index,
        .pc = instruction->pc,
        .value = write->value,
        .opcode = instruction->opcode,
        .register_id = (uint16_t)write->register_id,
        .flags = (instruction->flags & HAS_OPCODE) | (write->flags & HAS_VALUE),
    };
}

// Its `index` is 0 if no write was seen.
struct writer lane_writer(const struct lane *lane, uint32_t register_id);

// The call stack's owner; NULL before the first instruction.
static inline const struct task *lane_task(const struct lane *lane)
{
    return lane->stacks_hart ? lane->stacks_hart->task : NULL;
}
