// What an instruction computes in the integer registers, for RISC-V and Thumb.
//
// This is no emulator. It has the moves and the arithmetic that addresses and arguments are made
// of, and no flags. Any other result is *spoiled*: it becomes unknown.
#pragma once

#include "isa/isa.h"

// Beyond the integer registers, whose numbers are those of the encoding.
enum {
    THUMB_SP = 13,
    THUMB_LR = 14,
    THUMB_PC = 15, // only as a result, of an instruction that may return from a handler

    SPECIAL_REGISTERS = 32,
    RISCV_MSCRATCH = SPECIAL_REGISTERS,
    RISCV_SSCRATCH,
    CORTEX_M_MSP = SPECIAL_REGISTERS,
    CORTEX_M_PSP,
    CORTEX_M_CONTROL,

    NO_REGISTER, // it reads as 0, and what is written to it is lost
};

enum operation {
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_SUBTRACT_FROM, // the right less the left
    OPERATION_MULTIPLY,
    OPERATION_AND,
    OPERATION_AND_NOT,
    OPERATION_OR,
    OPERATION_OR_NOT,
    OPERATION_XOR,
    OPERATION_SET_TOP, // the right becomes the upper halfword
    OPERATION_SHIFT_LEFT,
    OPERATION_SHIFT_RIGHT,
    OPERATION_SHIFT_SIGNED,
};

// result = left OPERATION (((right SHIFT amount) + constant) & right_mask)
struct assignment {
    uint8_t operation, result, left, right;
    uint64_t constant;
    uint8_t shift, amount; // an operation, and its right side
    uint8_t right_mask;    // 0 for none
    bool is_narrow;        // it works on 32 bits of 64, and extends the sign
};

// The loads or the stores of an instruction. Zeroed if it has none, or they are not decoded.
struct computed_access {
    bool is_known, is_signed;
    bool has_offset; // the first is at `base` plus `offset`; with NO_REGISTER, at a constant
    uint8_t base;
    int64_t offset;
    uint8_t count;
    uint8_t data[16]; // the integer registers that are loaded or stored, in order
    bool is_load;
    bool is_literal_word; // a load of one word from among the code
};

struct computation {
    uint8_t assignment_count;
    struct assignment assignments[2]; // both read the registers as they were before
    uint64_t spoiled;                 // bit n for register n; also those that are loaded
    struct computed_access access;
    uint8_t guards;   // Thumb's IT: so many of the next instructions are conditional
    bool is_doubtful; // another extension has these bits, unless the access is where it should be
    bool may_be_illegal; // on some RISC-V cores, or at some privilege levels
    bool uses_floats, uses_special;
};

// `opcode` is as an event has it. What is not decoded spoils all registers.
struct computation computation_of(enum isa isa, bool thumb, uint64_t pc, uint32_t opcode);

// The registers that a call leaves as they were, with bit n for register n.
uint64_t computation_kept_by_calls(enum isa isa);

// A zeroed one knows nothing.
struct known_registers {
    uint64_t known; // bit n for register n
    uint64_t values[NO_REGISTER + 1];
};

static inline uint64_t register_bit(unsigned number)
{
    return UINT64_C(1) << number;
}

static inline bool registers_know(const struct known_registers *registers, unsigned number)
{
    return (registers->known | register_bit(NO_REGISTER)) >> number & 1;
}

static inline void registers_set(struct known_registers *registers, unsigned number, bool is_known,
                                 uint64_t value)
{
    if (number == NO_REGISTER)
        return;
    registers->known =
        (registers->known & ~register_bit(number)) | (is_known ? register_bit(number) : 0);
    registers->values[number] = value;
}

// Makes the assignments and forgets what is spoiled. Returns the bits of all those registers.
uint64_t computation_apply(const struct computation *computation, unsigned word_size,
                           struct known_registers *registers);

// For the two decoders.

struct computation riscv_computation(uint64_t pc, uint32_t opcode, unsigned word_size);
struct computation thumb_computation(uint64_t pc, uint32_t opcode);

static inline struct assignment *computation_add(struct computation *computation,
                                                 enum operation operation, unsigned result,
                                                 unsigned left, unsigned right, uint64_t constant)
{
    struct assignment *added = &computation->assignments[computation->assignment_count++];
    *added = (struct assignment){(uint8_t)operation, (uint8_t)result, (uint8_t)left, (uint8_t)right,
                                 constant};
    return added;
}

static inline void computation_set(struct computation *computation, unsigned result,
                                   unsigned source, uint64_t addend)
{
    computation_add(computation, OPERATION_ADD, result, source, NO_REGISTER, addend);
}

// After `is_load` is set.
static inline void computation_transfer(struct computation *computation, unsigned number)
{
    computation->access.data[computation->access.count++] = (uint8_t)number;
    computation->spoiled |= computation->access.is_load ? register_bit(number) : 0;
}
