#include "isa/decoders.h"

#include <sys/param.h>

enum {
    ARM_MOV_LR_PC = 0x01a0e00f, // without its condition
};

static uint32_t first_word(struct text bytes)
{
    uint32_t word = 0;
    for (size_t i = 0; i < MIN(bytes.length, sizeof word); i++)
        word |= (uint32_t)(uint8_t)bytes.start[i] << 8 * i;
    return word;
}

static struct instruction decode(enum isa isa, bool thumb, uint64_t address, struct text bytes)
{
    uint32_t word = first_word(bytes);
    switch (isa) {
    case ISA_RISCV32:
    case ISA_RISCV64:
        return decode_riscv(word, address, isa == ISA_RISCV64);
    case ISA_ARM:
        return thumb ? decode_thumb(word, address) : decode_arm(word, address);
    case ISA_AARCH64:
        return decode_aarch64(word, address);
    case ISA_X86:
    case ISA_X86_64:
        return decode_x86(bytes, address, isa == ISA_X86_64);
    default:
        return of_kind(INSTRUCTION_UNKNOWN);
    }
}

struct instruction instruction_decode(enum isa isa, bool thumb, uint64_t address, struct text bytes)
{
    struct instruction instruction = decode(isa, thumb, address, bytes);
    instruction.target &= instruction_address_mask(isa);
    return instruction.length <= bytes.length ? instruction : of_kind(INSTRUCTION_UNKNOWN);
}

struct instruction instruction_of_opcode(enum isa isa, bool thumb, uint64_t address,
                                         uint32_t opcode, unsigned length)
{
    char bytes[LONGEST_INSTRUCTION] = {0};
    for (size_t i = 0; i < sizeof opcode; i++)
        bytes[i] = (char)(opcode >> 8 * i);
    struct instruction instruction =
        instruction_decode(isa, thumb, address, (struct text){bytes, sizeof bytes});
    // The start of a long instruction tells its kind, but not its target.
    if (length > sizeof opcode)
        instruction.length = (uint8_t)length;
    if (instruction.length > sizeof opcode)
        instruction.is_direct = false;
    return instruction;
}

struct instruction instruction_at(const struct program *program, enum isa isa, bool thumb,
                                  uint64_t address)
{
    struct instruction instruction =
        instruction_decode(isa, thumb, address, program_bytes(program, address));
    if (isa == ISA_ARM && !thumb && instruction.kind == INSTRUCTION_JUMP &&
        bits(first_word(program_bytes(program, address - 4)), 27, 0) == ARM_MOV_LR_PC)
        instruction.kind = INSTRUCTION_CALL;
    return instruction;
}

uint64_t instruction_address_mask(enum isa isa)
{
    if (isa == ISA_ARM)
        return UINT32_MAX - 1;
    return isa_word_size(isa) == 4 ? UINT32_MAX : UINT64_MAX;
}
