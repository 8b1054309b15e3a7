// What a RISC-V instruction word says about its effects. Traces leave much of that unsaid: the size
// and direction of an access, or which of the registers on a line is the result.
#pragma once

#include "isa/operands.h"

// Registers are numbered as in isa.h. x0, which is never written, also stands for "none".
enum {
    RISCV_ZERO = REGISTER_INTEGER + 0,
    RISCV_SP = REGISTER_INTEGER + 2,
    RISCV_CAPABILITY = REGISTER_FLAGS + 32, // what CHERIoT keeps beside each register's address
};

// Zeroed for an instruction that is not known to access memory.
struct riscv_access {
    bool loads, stores; // both for an atomic operation
    bool is_multiple;   // vector, push or pop: only the direction and the size hold
    bool is_conditional;
    uint8_t size;        // of one element; 0 if the word does not tell
    uint16_t base, data; // the registers of the address and of what is stored
    int32_t offset;
    bool is_pair;   // of integer registers, the even one with the low half: Zilsd, amocas
    bool compares;  // amocas, which stores only if it loads what its destination held
    bool is_shared; // a compressed float access, whose word means something else without an FPU
};

// `register_size` is 4 for RV32 and 8 for RV64, which give some compressed words different
// meanings.
struct riscv_access riscv_access_of(uint32_t opcode, unsigned register_size);

// What a word that `is_shared` does in Zcmp, Zcmt or Zclsd.
struct riscv_access riscv_access_without_floats(uint32_t opcode, unsigned register_size);

// The same from a mnemonic, which may be one of PULP's. It does not tell registers or offset.
struct riscv_access riscv_access_named(struct text mnemonic);

// Bit N is set if the instruction reads xN. Words outside the standard extensions give none.
uint32_t riscv_integer_sources(uint32_t opcode, unsigned register_size);

// The integer or floating-point register that receives the result.
unsigned riscv_destination(uint32_t opcode, unsigned register_size);

// What an atomic operation writes back. `loaded` is NULL if it is not known, which is enough for a
// swap. False if the result cannot be told.
bool riscv_atomic_result(uint32_t opcode, const uint64_t *loaded, uint64_t operand,
                         uint64_t *stored);

extern const struct isa_operands riscv_operands;

static inline bool riscv_is_compressed(uint32_t opcode)
{
    return (opcode & 3) != 3;
}

// False for nearly all that leave the stack pointer alone, so that their effects need not be read.
static inline bool riscv_may_write_sp(uint32_t opcode)
{
    bool pushes_or_pops = (opcode & 0xf803) == 0xb802;
    bool is_custom = (opcode & 0x5f) == 0x0b; // PULP's accesses that step their base register
    return ((opcode >> 7 & 31) == RISCV_SP) | pushes_or_pops | is_custom;
}

// For mnemonics and the words of a trace's notes, which are read in either case.
static inline bool starts_in_any_case(struct text text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text.length < length)
        return false;
#pragma GCC unroll 8
    for (size_t i = 0; i < length; i++) {
        if ((text.start[i] | 0x20) != (prefix[i] | 0x20))
            return false;
    }
    return true;
}

static inline bool take_in_any_case(struct text *text, const char *prefix)
{
    if (!starts_in_any_case(*text, prefix))
        return false;
    *text = text_after(*text, strlen(prefix));
    return true;
}
