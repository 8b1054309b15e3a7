// All that the file of an instruction set needs to define its `struct isa_info`.
#pragma once

#include "isa/instruction.h"
#include "isa/operands.h"
#include "isa/registers.h"
#include "isa/tools.h"

#include <elf.h>

// The first four bytes as a little-endian number. Those past the end read as 0.
static inline uint32_t isa_first_word(struct text bytes)
{
    uint32_t word = 0;
    for (size_t i = 0; i < bytes.length && i < sizeof word; i++)
        word |= (uint32_t)(uint8_t)bytes.start[i] << 8 * i;
    return word;
}

// Bits `high` down to `low`, as the manuals number them.
static inline uint32_t isa_bits(uint32_t word, unsigned high, unsigned low)
{
    return (word >> low) & ((2U << (high - low)) - 1);
}

// Extends the low `width` bits, and ignores the rest.
static inline uint64_t isa_sign_extend(uint64_t value, unsigned width)
{
    return (uint64_t)((int64_t)(value << (64 - width)) >> (64 - width));
}

static inline struct instruction instruction_of_kind(enum instruction_kind kind)
{
    return (struct instruction){.kind = kind};
}

static inline struct instruction instruction_direct(enum instruction_kind kind, uint64_t target)
{
    return (struct instruction){.kind = kind, .is_direct = true, .target = target};
}

static inline struct instruction instruction_branch(uint64_t target)
{
    return (struct instruction){
        .kind = INSTRUCTION_JUMP, .is_conditional = true, .is_direct = true, .target = target};
}

static inline struct instruction instruction_popping_return(unsigned bytes)
{
    return (struct instruction){.kind = INSTRUCTION_RETURN, .stack_change = (int16_t)bytes};
}
