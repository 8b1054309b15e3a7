// Instruction sets, and one numbering for their registers.
#pragma once

#include <stdbool.h>

enum isa {
    ISA_UNKNOWN,
    ISA_RISCV32,
    ISA_RISCV64,
    ISA_ARM, // A32 and Thumb
    ISA_AARCH64,
    ISA_X86,
    ISA_X86_64,
};

static inline bool isa_is_riscv(enum isa isa)
{
    return isa == ISA_RISCV32 || isa == ISA_RISCV64;
}

// Of an address and of an integer register, in bytes. 8 where the instruction set is not known.
static inline unsigned isa_word_size(enum isa isa)
{
    return isa == ISA_RISCV32 || isa == ISA_ARM || isa == ISA_X86 ? 4 : 8;
}

// A register is a bank plus the number that the ISA's encoding gives it: x86's esp is
// REGISTER_INTEGER + 4, AArch64's sp is REGISTER_INTEGER + 31, mtvec is REGISTER_CONTROL + 0x305.
enum {
    REGISTER_INTEGER = 0,
    REGISTER_FLOAT = 0x100,
    REGISTER_VECTOR = 0x200,
    REGISTER_FLAGS = 0x300, // eflags, CPSR, xPSR
    REGISTER_CONTROL = 0x1000,
};
