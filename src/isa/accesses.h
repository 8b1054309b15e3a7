// The loads and stores of an instruction, worked out from its opcode and the registers around it.
#pragma once

#include "isa/isa.h"

enum {
    ACCESSES_MAX = 32, // Arm's vldm of all single registers
    ACCESS_REGISTERS = 32,
    // In place of a register's id.
    ACCESS_NO_REGISTER = UINT16_MAX,
    ACCESS_ZERO = UINT16_MAX - 1,
};

struct access_query {
    uint64_t pc;
    uint32_t opcode; // as an event has it
    bool is_thumb;
    // The integer registers by number. Those after tell whether an exclusive store succeeded.
    const uint64_t *before, *after;
};

struct access {
    uint64_t address;
    uint16_t data; // the register whose low bytes are stored, or that is loaded
    uint8_t size;
    bool is_store;
};

// A zeroed list is that of an instruction that leaves memory alone.
struct accesses {
    bool is_unknown; // it may use memory in a way that is not decoded; the list is then empty
    bool is_literal; // the addresses depend on the PC alone
    bool is_stack;   // they are relative to the stack pointer
    size_t count;
    struct access items[ACCESSES_MAX];
};

struct isa_accesses {
    // Fills a zeroed list, as if the instruction's condition held.
    void (*find)(const struct access_query *query, struct accesses *list);
    // Whether the instruction does nothing, given REGISTER_FLAGS before it. A branch that has its
    // own condition and is not taken has still done its job. May be NULL.
    bool (*is_skipped)(uint32_t opcode, bool thumb, uint32_t flags);
};

extern const struct isa_accesses arm_accesses, aarch64_accesses;

static inline void accesses_add(struct accesses *list, bool is_store, uint64_t address,
                                unsigned size, unsigned data)
{
    if (list->count < ACCESSES_MAX)
        list->items[list->count++] =
            (struct access){address, (uint16_t)data, (uint8_t)size, is_store};
}
