// The decoders behind instruction.h, one for each instruction set.
#pragma once

#include "isa/instruction.h"

enum {
    LONGEST_INSTRUCTION = 15 // in bytes, on x86
};

// `word` is the first four bytes, the first one lowest.
struct instruction decode_riscv(uint32_t word, uint64_t address, bool is_64_bit);
struct instruction decode_arm(uint32_t word, uint64_t address);
struct instruction decode_thumb(uint32_t word, uint64_t address);
struct instruction decode_aarch64(uint32_t word, uint64_t address);
struct instruction decode_x86(struct text bytes, uint64_t address, bool is_64_bit);

// Bits `high` down to `low`, as the manuals number them.
static inline uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
    return (word >> low) & ((2U << (high - low)) - 1);
}

static inline uint64_t sign_extend(uint64_t value, unsigned width)
{
    uint64_t sign = (uint64_t)1 << (width - 1);
    return (value ^ sign) - sign;
}

static inline struct instruction of_kind(enum instruction_kind kind)
{
    return (struct instruction){.kind = kind};
}

static inline struct instruction direct(enum instruction_kind kind, uint64_t target)
{
    return (struct instruction){.kind = kind, .is_direct = true, .target = target};
}

static inline struct instruction branch(uint64_t target)
{
    return (struct instruction){
        .kind = INSTRUCTION_JUMP, .is_conditional = true, .is_direct = true, .target = target};
}

static inline struct instruction popping_return(unsigned bytes)
{
    return (struct instruction){.kind = INSTRUCTION_RETURN, .stack_change = (int16_t)bytes};
}
