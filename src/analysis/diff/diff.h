// Finds the first value and the first PC in which two runs differ. docs/diff.md has the rules.
//
// Every array of two here is indexed by side: 0 is run A, and 1 is run B.
#pragma once

#include "analysis/callstack/backtrace.h"
#include "analysis/run/run.h"

enum {
    DIFF_MAX_HARTS = 4096,
    DIFF_MAX_BACKLOG = 750000, // events that wait for the other trace to catch up
    DIFF_CONTEXT = 6,          // instructions that are shown before a difference
    DIFF_MAX_OPERANDS = 16,
};

// What a comparison keeps of an event. An instruction is followed by its effects.
struct diff_event {
    uint8_t kind, size;
    uint16_t flags;
    union {
        uint32_t opcode;
        uint32_t register_id;
    };
    union {
        uint64_t pc; // of an instruction or trap
        uint64_t address;
    };
    union {
        struct {                 // of an instruction
            uint64_t index : 56; // within its hart, from 1
            uint64_t privilege : 8;
        };
        uint64_t value;
    };
    uint64_t moment; // of an instruction: its time if it HAS_TIME, else its cycle
};

static inline bool diff_event_is_access(const struct diff_event *item)
{
    return item->kind == EVENT_LOAD || item->kind == EVENT_STORE;
}

// The instruction that last wrote a register.
struct writer {
    uint64_t index; // 0 if none was seen
    uint64_t pc, value;
    uint32_t opcode;
    uint16_t register_id;
    uint16_t flags; // HAS_OPCODE and HAS_VALUE
};

// What is shown of one run at one instruction.
struct snapshot {
    // The instructions before it, and then itself, each with its effects.
    ARRAY(struct diff_event) events;
    size_t focus; // its index in `events`
    struct backtrace stack;
    // Where the PCs differ, these are of the instruction before: the branch that led there.
    struct writer operands[DIFF_MAX_OPERANDS];
    size_t operand_count;
};

enum diff_field {
    FIELD_OPCODE,
    FIELD_REGISTER,
    FIELD_ADDRESS,
    FIELD_DATA,
    FIELD_TRAP_CAUSE,
    FIELD_PRIVILEGE,
    FIELD_COUNT,
};

struct mismatch {
    enum diff_field field;
    struct diff_event events[2]; // one is zeroed if that run has no such effect
    bool reads_counter;
};

struct difference {
    bool was_found;
    struct snapshot snapshots[2];
};

enum diff_ending {
    ENDING_COMPLETE,
    ENDING_TOGETHER, // at the same instruction, and nothing tells whether that is the program's end
    ENDING_PARTED,
    ENDING_EARLY, // `last` has a snapshot for each run that stops too soon
    ENDING_NOTHING_COMPARED,
};

struct hart_diff {
    uint32_t hart;
    enum diff_ending ending;
    uint64_t compared; // pairs of instructions
    uint64_t fields[FIELD_COUNT];
    struct difference value, pc, last;
    struct mismatch mismatch; // what differs at `value`
    bool differs_before_main;
    bool has_moved_code; // an instruction was paired with one at another address

    // Instructions that were left out, and allowances that were made.
    uint64_t boot[2], traps[2], exit[2];
    uint64_t reordered, derived;
    bool has_instructions[2]; // in the region
};

struct diff_options {
    bool pc_only, ignores_counters;
    bool has_two_builds; // so a function may lie at another address in each run
    const struct region_options *region;
};

struct diff {
    struct run *runs;
    struct diff_options options;
    ARRAY(struct hart_diff *) harts; // by number
    struct comparison *comparison;   // private
};

// Reads both runs, each on threads of its own. diff_free must follow, even on failure.
bool diff_runs(struct diff *diff, struct run runs[2], const struct diff_options *options,
               struct error *error);
void diff_free(struct diff *diff);

// The trace's assembly text for the instruction at `pc`; empty if it has none.
struct text diff_assembly(const struct diff *diff, size_t side, uint64_t pc);

bool diff_is_equal(const struct diff *diff);

static inline bool hart_diff_is_equal(const struct hart_diff *hart)
{
    return !hart->value.was_found &&
           (hart->ending == ENDING_COMPLETE || hart->ending == ENDING_TOGETHER);
}

static inline const struct diff_event *snapshot_focus(const struct snapshot *snapshot)
{
    return &snapshot->events.items[snapshot->focus];
}
