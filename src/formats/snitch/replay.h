// The ordered step of reading a raw Snitch trace, which gives the FPU's instructions their PCs.
#pragma once

#include "formats/riscv/late.h"
#include "formats/snitch/sequencer.h"

// What parsing leaves for the replay.
enum {
    OFFLOAD = EVENT_ENTRY, // in place of the instruction
    FREP_OFFLOAD = EVENT_EXIT,
    // Before the FPU's FREP: `address` is its length, `value` its count, and `size` 1 if outer.
    LOOP = EVENT_SAMPLE,
};

struct dasm {
    uint32_t hart;
    struct sequencer sequencer;
    struct late_results late;
    // Spatz writes no lines for its FPU, and nothing but their absence tells.
    enum {
        FPU_UNUSED,
        FPU_AWAITED,
        FPU_SHOWN,
        FPU_HIDDEN
    } fpu;
    uint64_t first_offload_cycle;
    bool has_warned;
};

// Leaves of an instruction only its line and its time.
void dasm_turn_into_text(struct event *event);

bool dasm_replay(struct reader *reader, struct batch *batch, struct error *error);
