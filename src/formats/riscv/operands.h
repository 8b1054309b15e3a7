// Works out an instruction's loads and stores, for traces that list its registers.
//
// A load's data is the register that was written. Where they are not shown, a store's data is a
// register that was read, and an address is a base plus an offset.
#pragma once

#include "formats/riscv/events.h"

enum {
    MAX_OPERANDS = 4
};

struct riscv_registers {
    unsigned count;
    struct riscv_register items[MAX_OPERANDS];
};

struct riscv_operands {
    struct riscv_registers reads, writes;
    struct riscv_access access;
    unsigned destination;
    struct optional_value address, loaded, stored; // where the line has them
    bool is_cut; // what is missing may have been there, so it is not "unknown"
};

// Decodes the instruction word. Call it before adding the line's registers.
static inline void riscv_operands_start(struct riscv_operands *operands,
                                        const struct reader *reader, uint32_t opcode)
{
    operands->reads.count = operands->writes.count = 0;
    operands->access = riscv_access_of(opcode, riscv_register_size(reader));
    operands->destination = riscv_destination(opcode, riscv_register_size(reader));
    operands->address = operands->loaded = operands->stored = (struct optional_value){0};
    operands->is_cut = false;
}

// Which of its meanings a word has whose access `is_shared`. While that is not known, no access is
// worked out for it, unless the registers that are given show a float being moved.
enum riscv_meaning {
    RISCV_MEANING_UNKNOWN,
    RISCV_MEANING_FLOAT,
    RISCV_MEANING_OTHER, // Zcmp, Zcmt or Zclsd
};

enum riscv_meaning riscv_meaning_in(struct text assembly);

// After riscv_operands_start. It does nothing for a word that has only one meaning.
void riscv_operands_choose(struct riscv_operands *operands, const struct reader *reader,
                           uint32_t opcode, enum riscv_meaning meaning);

static inline void riscv_registers_add(struct riscv_registers *registers,
                                       struct riscv_register shown)
{
    if (registers->count < MAX_OPERANDS)
        registers->items[registers->count++] = shown;
}

// Adds only the loads and stores. They are IS_INFERRED unless the line has their address.
void riscv_add_accesses(const struct reader *reader, struct batch *batch,
                        const struct event *instruction, const struct riscv_operands *operands);

// Adds all that the view needs. An instruction that IS_UNRETIRED only reads.
void riscv_add_operands(const struct reader *reader, struct batch *batch,
                        const struct event *instruction, const struct riscv_operands *operands);
