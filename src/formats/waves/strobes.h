// Register writes and bus transfers that have a strobe of their own, and so need not come in the
// cycle of their instruction. In one core they follow it, as in PicoRV32, whose valid marks an
// instruction's start; in another they lead it. The first that fits an opcode tells which.
#pragma once

#include "formats/waves/shown_registers.h"

enum strobe_kind {
    STROBE_WRITE,
    STROBE_ACCESS,
    STROBE_KINDS,
};

enum {
    STROBES_HELD = 8 // as deep as a pipeline gets
};

// Those of one core. All but `registers` and `lanes` is zeroed at the start, and after a gap.
struct strobes {
    struct event owner; // the latest instruction
    uint32_t word;      // its opcode; 0 if that is not known, or not RISC-V
    struct strobe_queue {
        bool follows, leads;
        bool is_served; // the owner has had one
        struct retirement held[STROBES_HELD];
        size_t count;
    } queues[STROBE_KINDS];
    struct retirement first_held; // the write that set `leads`, until the next instruction
    uint32_t awaited;             // a bit for each register whose instruction has had no write
    uint64_t awaited_by[32];      // that instruction's PC
    struct shown_registers *registers;
    unsigned lanes; // of the bus, in bytes; 0 without a write mask
};

// For an instruction whose write was not shown. A load or division may write by another port, or
// later, so its register gets an unknown value.
void strobes_add_unshown(struct shown_registers *registers, const struct reader *reader,
                         const struct event *instruction, struct batch *batch);

// Before the next instruction is added to the batch, if writes are strobed.
void strobes_end_instruction(struct strobes *strobes, const struct reader *reader,
                             struct batch *batch);

// After each instruction has been added to the batch.
void strobes_take_instruction(struct strobes *strobes, const struct reader *reader,
                              const struct event *instruction, struct batch *batch);

// `shown` has the fields of a write, or those of an access.
void strobes_take(struct strobes *strobes, const struct reader *reader, enum strobe_kind kind,
                  const struct retirement *shown, struct batch *batch);
