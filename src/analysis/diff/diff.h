// Finds where two runs differ, and counts what it could not compare. docs/diff.md has the rules.
//
// Every array of two here is indexed by side: 0 is run A, and 1 is run B.
#pragma once

#include "analysis/callstack/backtrace.h"
#include "analysis/diff/diff_event.h"
#include "analysis/run/run.h"

enum {
    DIFF_MAX_HARTS = 4096,
    DIFF_MAX_BACKLOG = 750000, // events that wait for the other trace to catch up
    DIFF_CONTEXT = 6,          // instructions that are shown before a difference
    DIFF_MAX_OPERANDS = 16,
    DIFF_MAX_DIFFERENCES = 10000,
    DIFF_MAX_RESYNCS = 100000, // that are listed for one hart; further ones are only counted
};

// The instruction that last wrote a register.
struct writer {
    uint64_t index; // 0 if none was seen
    uint64_t pc, value;
    uint32_t opcode;
    uint16_t register_id;
    uint16_t flags; // HAS_OPCODE, HAS_VALUE and IS_INEXACT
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
    FIELD_SIZE, // of an access
    FIELD_TRAP_PC,
    FIELD_TRAP_ADDRESS,
    FIELD_TRAP_STATUS,
    FIELD_COUNT,
};

// What was not compared. docs/diff.md explains each.
enum unchecked {
    // Fields and effects of instructions that were paired.
    UNCHECKED_OPCODE,
    UNCHECKED_PRIVILEGE,
    UNCHECKED_CONDITION,
    UNCHECKED_TIMING,
    UNCHECKED_REGISTER,
    UNCHECKED_CONTROL_REGISTER,
    UNCHECKED_OPERAND,
    UNCHECKED_LOAD,
    UNCHECKED_STORE,
    UNCHECKED_ADDRESS,
    UNCHECKED_PHYSICAL_ADDRESS,
    UNCHECKED_PAGE,
    UNCHECKED_SIZE,
    UNCHECKED_DATA,
    UNCHECKED_TRAP,
    UNCHECKED_TRAP_DETAIL,
    UNCHECKED_INFERRED,
    UNCHECKED_UNDEFINED,
    UNCHECKED_UPPER_BYTES,
    UNCHECKED_LATE_RESULT,
    UNCHECKED_INITIAL_STATE,
    // Instructions that were paired.
    UNCHECKED_NO_REGISTERS,
    UNCHECKED_NO_MEMORY,
    UNCHECKED_VALUES,
    UNCHECKED_DERIVED,
    UNCHECKED_ORDER,
    // Instructions of either run that were passed over.
    UNCHECKED_BOOT_CODE,
    UNCHECKED_EXIT_CODE,
    UNCHECKED_IDLE_LOOP,
    UNCHECKED_TRAPPING,
    UNCHECKED_REPEAT,
    UNCHECKED_IN_GAP,
    UNCHECKED_RESYNC,
    UNCHECKED_APART,
    // Of the traces.
    UNCHECKED_GAP,
    UNCHECKED_SKIPPED_LINE,
    UNCHECKED_CUT_END,
    UNCHECKED_COUNT,
};

struct mismatch {
    enum diff_field field;
    struct diff_event events[2]; // one is zeroed if that run has no such effect
    bool reads_counter;
};

struct difference {
    bool is_of_pc;
    struct mismatch mismatch; // unless it `is_of_pc`
    struct snapshot snapshots[2];
};

// A place where --resync passed over instructions of one run.
struct resync {
    bool is_interrupt; // else rounds of a wait loop
    uint8_t side;
    uint64_t indexes[2]; // of each run's next instruction at that moment; 0 if it had ended
    uint64_t pc;         // of the first that was passed over
    uint64_t instructions;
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
    uint64_t unchecked[UNCHECKED_COUNT];
    // In order. After as many as were asked for, only the first of PCs can follow.
    ARRAY(struct difference) differences;
    struct difference last; // for ENDING_EARLY
    ARRAY(struct resync) resyncs;
    uint64_t resync_count;
    bool differs_before_main, differs_after_main; // at the first difference
    bool has_moved_code;      // an instruction was paired with one at another address
    bool has_instructions[2]; // in the region
};

struct diff_options {
    bool pc_only, ignores_counters, resyncs;
    uint64_t max_differences; // of each hart; at least 1
    bool has_two_builds;      // so a function may lie at another address in each run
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

// Fails if no difference was found, but one may hide in a damaged line or an unknown PC.
bool diff_check_verdict(const struct diff *diff, struct error *error);

// The sums over all harts, with what concerns the whole of each trace.
void diff_sum_unchecked(const struct diff *diff, uint64_t sums[UNCHECKED_COUNT]);

// NULL if there is none.
static inline const struct difference *hart_diff_first(const struct hart_diff *hart, bool of_pc)
{
    for (size_t i = 0; i < hart->differences.count; i++) {
        if (hart->differences.items[i].is_of_pc == of_pc)
            return &hart->differences.items[i];
    }
    return NULL;
}

static inline bool hart_diff_is_equal(const struct hart_diff *hart)
{
    return hart->differences.count == 0 &&
           (hart->ending == ENDING_COMPLETE || hart->ending == ENDING_TOGETHER);
}

static inline const struct diff_event *snapshot_focus(const struct snapshot *snapshot)
{
    return &snapshot->events.items[snapshot->focus];
}
