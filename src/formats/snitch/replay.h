// The ordered step of reading a raw Snitch trace, which gives the FPU's instructions their PCs.
#pragma once

#include "formats/riscv/late.h"
#include "formats/snitch/sequencer.h"

// The records that parsing leaves for dasm_replay.
enum {
    DASM_OFFLOAD = EVENT_FIRST_SCRATCH, // the core hands an instruction over; fields as for that
    DASM_FREP_OFFLOAD,
    // Stands before the FPU's FREP. `scratch` is its length and its count; `size` is 1 if outer.
    DASM_LOOP,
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

// Makes an instruction a text event, which keeps its line and its time.
void dasm_turn_into_text(struct event *event);

bool dasm_replay(struct reader *reader, struct batch *batch, struct error *error);
