// The trace_core_*.log of Ibex, and of PULP's CV32E40P and RI5CY:
//
//     TIME [UNIT] CYCLE PC INSN [(CONTEXT)] ASSEMBLY EFFECTS
//
// Effects are "x5:V" for a read, "x5=V" for a write and "PA:A". Ibex adds "load:V" or "store:V" if
// the access was made. Those labels were swapped for years, so in older traces the opcode decides.
#pragma once

#include "formats/riscv/events.h"

struct ibex {
    uint32_t hart;
    bool is_pulp;   // its tracers may print a compressed instruction in the 32-bit form
    bool is_recent; // Ibex since August 2026, which marks traps and the bytes of a store
    struct optional_value stepping; // the PC whose next step may follow
};

// Below, `rest` is the line from its mnemonic on, and riscv_make_room has been called.

struct text ibex_assembly_in(const struct batch *batch, struct text rest);

// The fast path, for effects in Ibex's own columns. It sets the assembly too. False if the line is
// any other, and nothing has been added. `flags` are those that effects take from their
// instruction.
bool ibex_add_usual_effects(const struct reader *reader, struct batch *batch,
                            struct event *instruction, unsigned flags, struct text rest);

// `word` is that of the line, which may be one step of the instruction. False if it is damaged.
bool ibex_add_effects(const struct reader *reader, struct batch *batch,
                      const struct event *instruction, struct text rest, uint32_t word);
