// A copy of one hart's registers, kept from the writes that a trace shows. With it, the loads and
// stores that the trace leaves out can be worked out from their opcodes.
#pragma once

#include "formats/riscv/operands.h"

// A zeroed one knows no register.
struct shadow {
    uint64_t values[64]; // the integer registers, then the floats
    uint64_t known;      // a bit for each
    bool translates;     // satp has turned paging on

    struct riscv_operands operands; // of the latest instruction, as they were before it
};

// For each instruction, before its effects. It reads the instruction's `assembly`, if any.
void shadow_start(struct shadow *shadow, const struct reader *reader,
                  const struct event *instruction);

// For each register that is written or shown. One without a value is forgotten.
void shadow_note(struct shadow *shadow, const struct event *shown);

void shadow_forget(struct shadow *shadow, unsigned id);

// The virtual address that the latest instruction accesses.
struct optional_value shadow_address(const struct shadow *shadow);

// Adds the latest instruction's load, and its store if `with_store`, once its result was noted.
void shadow_add_accesses(struct shadow *shadow, const struct reader *reader, struct batch *batch,
                         const struct event *instruction, bool with_store);
