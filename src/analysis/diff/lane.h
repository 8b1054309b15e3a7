// One hart of one run: the instructions that wait to be compared, and what those before have left.
//
// A late result is put back with its instruction while that waits. So the newest facts are not
// settled, and a comparison stays LANE_HORIZON behind them and looks no further ahead than that:
// its result cannot depend on where batches end.
#pragma once

#include "analysis/diff/diff.h"

enum {
    LANE_HORIZON = 1024, // in facts
    LANE_MAX_EFFECTS = 500,
    LANE_KEPT = 2 * LANE_MAX_EFFECTS, // facts that have passed, for a scene
    LANE_WRITERS = 384,
};

// One run.
struct side {
    struct run *run;
    const struct trace_facts *facts;
    enum isa isa;
    uint64_t address_mask;
    bool infers_writes; // from opcodes, as the trace shows none
    struct code *code;
    struct stacks *stacks;
    struct lane *fed; // whose instruction the stack engine is taking

    uint64_t main; // its address, if `has_main`
    bool has_main;
    struct map exits;    // the addresses of exit() and its kin
    struct map assembly; // struct text, by PC
    struct arena storage;

    uint64_t events_read;
    size_t backlog;
    bool has_ended, failed;
};

struct lane {
    struct side *side;
    uint32_t hart;
    ARRAY(struct fact) facts; // some that have passed are kept before `head`
    size_t head;
    uint64_t added;        // instructions
    unsigned effects_room; // of the newest

    // Of the instructions that have passed.
    const struct site *site; // the latest; NULL before the first
    bool was_outside, was_repeat;
    size_t main_depth;
    bool has_entered_main;
    bool has_finished; // main has returned, or exit was called
    struct writer writers[LANE_WRITERS];
};

// `side` has its `run`, `isa` and `address_mask`. side_close must follow, even on failure.
bool side_open(struct side *side, struct error *error);
void side_close(struct side *side);

static inline bool side_is_riscv(const struct side *side)
{
    return side->isa == ISA_RISCV32 || side->isa == ISA_RISCV64;
}

static inline unsigned side_register_size(const struct side *side)
{
    return side->isa == ISA_RISCV32 ? 4 : 8;
}

// Takes some events from the first on, all of its hart, and returns how many. Here and below,
// running out of memory sets the side's `failed`.
size_t lane_add(struct lane *lane, const struct event *events, size_t count);

// Gives back the room of what has passed, once that is well over `slack` facts.
void lane_compact(struct lane *lane, size_t slack);

static inline bool lane_is_ready(const struct lane *lane)
{
    return lane->side->has_ended || lane->facts.count - lane->head > 2 * (size_t)LANE_HORIZON;
}

// The instruction that is next; NULL if there is none.
static inline struct fact *lane_head(const struct lane *lane)
{
    return lane->head < lane->facts.count ? &lane->facts.items[lane->head] : NULL;
}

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

// Or NULL.
const struct fact *record_write(struct record record, uint32_t register_id);

// The instruction after one that waits; NULL past the end or the horizon.
struct fact *lane_after(const struct lane *lane, struct fact *instruction);

// Makes an instruction that waits the head.
void lane_hoist(struct lane *lane, struct fact *instruction);

// What an instruction does to the flow of control.
struct instruction lane_decode(const struct lane *lane, const struct fact *instruction);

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
const struct task *lane_task(const struct lane *lane);
