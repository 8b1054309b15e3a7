// The queue between a Snitch core and its FPU, and the FREP loops that repeat parts of it.
//
// A raw trace gives the PC of a floating-point instruction when the core hands it over, but not
// when the FPU takes it. Replaying the queue finds it again.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Far more than any hardware holds.
enum {
    SEQUENCER_DEPTH = 1024
};

struct offload {
    uint32_t pc, opcode; // an opcode of 0 is not known
    uint32_t section;    // of the run, in which it was handed over
};

// Where in the innermost loop an instruction is issued. Both numbers count from 0.
struct loop_round {
    bool is_in_loop;
    uint32_t frep_pc, round, index;
};

struct repetition {
    uint32_t length, count;
    bool is_outer; // the body as a whole is repeated, not each instruction in turn
};

// A zeroed one is empty. Positions count from the start of the trace.
struct sequencer {
    struct offload queue[SEQUENCER_DEPTH];
    uint64_t offloaded, next;
    struct loop {
        struct offload frep;
        struct repetition repetition;
        uint64_t start;
        uint32_t done;
    } loops[SEQUENCER_DEPTH];
    uint64_t loops_offloaded, loops_started, loops_finished;
    bool is_in_step; // an issue has been matched
};

// False if the queue is full.
bool sequencer_offload(struct sequencer *sequencer, struct offload offload, bool is_frep);

// Each finds the offloaded instruction that a line of the FPU belongs to; false if its offload was
// not in the trace.
bool sequencer_start_loop(struct sequencer *sequencer, struct repetition repetition,
                          struct offload *frep);
bool sequencer_issue(struct sequencer *sequencer, uint32_t opcode, struct offload *issued);

// For the instruction that is issued next.
struct loop_round sequencer_next_round(const struct sequencer *sequencer);

static inline bool sequencer_is_idle(const struct sequencer *sequencer)
{
    return sequencer->next == sequencer->offloaded &&
           sequencer->loops_finished == sequencer->loops_offloaded;
}
