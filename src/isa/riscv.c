// RISC-V. Calls and returns are told by the manual's hints: x1 and x5 are link registers.
#include "isa/decoders.h"

static bool is_link(unsigned number)
{
    return number == 1 || number == 5;
}

static struct instruction through_register(unsigned destination, unsigned source)
{
    if (is_link(destination))
        return (struct instruction){.kind = INSTRUCTION_CALL,
                                    .may_return = is_link(source) && source != destination};
    return of_kind(destination == 0 && is_link(source) ? INSTRUCTION_RETURN : INSTRUCTION_JUMP);
}

static struct instruction offloadable(bool is_offloadable)
{
    return (struct instruction){.kind = INSTRUCTION_PLAIN, .is_offloadable = is_offloadable};
}

// Zcmp and Zcmt have the encodings of c.fsdsp.
static struct instruction decode_code_size_extension(uint32_t half, bool is_64_bit)
{
    struct instruction instruction;
    unsigned list = bits(half, 7, 4);
    if ((bits(half, 12, 8) == 0x1c || bits(half, 12, 8) == 0x1e) && list >= 4) { // cm.popret[z]
        unsigned saved = (list == 15 ? 13 : list - 3) * (is_64_bit ? 8 : 4);
        instruction = popping_return((saved + 15) / 16 * 16 + bits(half, 3, 2) * 16);
    } else if (bits(half, 12, 10) == 0) { // cm.jt, cm.jalt
        instruction = of_kind(bits(half, 9, 2) < 32 ? INSTRUCTION_JUMP : INSTRUCTION_CALL);
    } else {
        return offloadable(true);
    }
    instruction.may_be_plain = instruction.is_offloadable = true;
    return instruction;
}

static uint64_t compressed_jump_offset(uint32_t half)
{
    return sign_extend(bits(half, 12, 12) << 11 | bits(half, 11, 11) << 4 | bits(half, 10, 9) << 8 |
                           bits(half, 8, 8) << 10 | bits(half, 7, 7) << 6 | bits(half, 6, 6) << 7 |
                           bits(half, 5, 3) << 1 | bits(half, 2, 2) << 5,
                       12);
}

static uint64_t compressed_branch_offset(uint32_t half)
{
    return sign_extend(bits(half, 12, 12) << 8 | bits(half, 11, 10) << 3 | bits(half, 6, 5) << 6 |
                           bits(half, 4, 3) << 1 | bits(half, 2, 2) << 5,
                       9);
}

static struct instruction decode_compressed(uint32_t half, uint64_t address, bool is_64_bit)
{
    unsigned quadrant = bits(half, 1, 0), function = bits(half, 15, 13);
    if (half == 0 || half == 0x9002) // c.unimp, c.ebreak
        return of_kind(INSTRUCTION_SYSTEM_CALL);
    if (quadrant == 1) {
        if (function == 5 || (function == 1 && !is_64_bit))
            return direct(function == 5 ? INSTRUCTION_JUMP : INSTRUCTION_CALL,
                          address + compressed_jump_offset(half));
        return function >= 6 ? branch(address + compressed_branch_offset(half))
                             : of_kind(INSTRUCTION_PLAIN);
    }
    if (quadrant == 2 && function == 4 && bits(half, 6, 2) == 0 && bits(half, 11, 7) != 0)
        return through_register(bits(half, 12, 12), bits(half, 11, 7));
    if (quadrant == 2 && function == 5)
        return decode_code_size_extension(half, is_64_bit);
    return offloadable(function % 4 == 1 || (function % 4 == 3 && !is_64_bit));
}

static struct instruction decode_system(uint32_t word)
{
    switch (word) {
    case 0x00000073: // ecall
    case 0x00100073: // ebreak
    case 0xc0001073: // unimp
        return of_kind(INSTRUCTION_SYSTEM_CALL);
    case 0x00200073: // uret
    case 0x10200073: // sret
    case 0x30200073: // mret
    case 0x70200073: // mnret
    case 0x7b200073: // dret
        return of_kind(INSTRUCTION_TRAP_RETURN);
    default: // fflags, frm and fcsr are in the floating-point unit
        return offloadable(bits(word, 14, 12) != 0 && bits(word, 31, 20) <= 3);
    }
}

static struct instruction decode_full(uint32_t word, uint64_t address)
{
    switch (bits(word, 6, 0)) {
    case 0x63:
        return branch(address + sign_extend(bits(word, 31, 31) << 12 | bits(word, 30, 25) << 5 |
                                                bits(word, 11, 8) << 1 | bits(word, 7, 7) << 11,
                                            13));
    case 0x67:
        return through_register(bits(word, 11, 7), bits(word, 19, 15));
    case 0x6f:
        return direct(is_link(bits(word, 11, 7)) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                      address + sign_extend(bits(word, 31, 31) << 20 | bits(word, 30, 21) << 1 |
                                                bits(word, 20, 20) << 11 | bits(word, 19, 12) << 12,
                                            21));
    case 0x73:
        return decode_system(word);
    case 0x03: // load
    case 0x0f: // fence
    case 0x13: // arithmetic with an immediate
    case 0x17: // auipc
    case 0x1b:
    case 0x23: // store
    case 0x2f: // atomic
    case 0x33: // arithmetic
    case 0x37: // lui
    case 0x3b:
        return of_kind(INSTRUCTION_PLAIN);
    default: // floating point, vector and custom
        return offloadable(true);
    }
}

struct instruction decode_riscv(uint32_t word, uint64_t address, bool is_64_bit)
{
    bool is_compressed = bits(word, 1, 0) != 3;
    struct instruction instruction = is_compressed
                                         ? decode_compressed(bits(word, 15, 0), address, is_64_bit)
                                         : decode_full(word, address);
    instruction.length = is_compressed ? 2 : 4;
    return instruction;
}
