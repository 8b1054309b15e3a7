#include "isa/stack_pointer.h"

#include "isa/backend.h"

enum {
    RISCV_SP = 2,
    ARM_SP = 13,
    ARM_LR = 14,
    AARCH64_SP = 31,
    X86_SP = 4,
};

static enum stack_move riscv_compressed_move(uint32_t half)
{
    if (isa_bits(half, 1, 0) != 2)
        return STACK_STEPPED;
    unsigned function = isa_bits(half, 15, 13);
    if (function == 4) // c.add, c.mv
        return isa_bits(half, 12, 12) ? STACK_OFFSET : STACK_COPIED;
    return function == 2 || function == 3 ? STACK_LOADED : STACK_STEPPED;
}

static enum stack_move riscv_move(uint32_t word)
{
    if (isa_bits(word, 1, 0) != 3)
        return riscv_compressed_move(word);
    bool is_own = isa_bits(word, 19, 15) == RISCV_SP;
    switch (isa_bits(word, 6, 0)) {
    case 0x17: // auipc
    case 0x37: // lui
        return STACK_HALF_SET;
    case 0x13:
    case 0x1b:
        return is_own ? STACK_STEPPED : STACK_COPIED;
    case 0x33:
    case 0x3b:
        return is_own || isa_bits(word, 24, 20) == RISCV_SP ? STACK_OFFSET : STACK_COPIED;
    default:
        return STACK_LOADED;
    }
}

static enum stack_move thumb_move(uint32_t first, uint32_t second)
{
    if (isa_bits(first, 15, 11) <= 0x1c)
        return (first & 0xff87) == 0x4685       ? STACK_COPIED
               : (first & 0xff87) == 0x4485     ? STACK_OFFSET
               : isa_bits(first, 15, 8) == 0x47 ? STACK_LOADED // the return from a handler
                                                : STACK_STEPPED;
    if ((first & 0xffe0) == 0xf380 && isa_bits(second, 15, 15)) // msr
        return STACK_LOADED;
    if (isa_bits(first, 15, 9) == 0x7c) // one load or store
        return isa_bits(second, 15, 12) == ARM_SP ? STACK_LOADED : STACK_STEPPED;
    bool has_register = isa_bits(first, 15, 9) == 0x75;
    if (!has_register && isa_bits(first, 15, 11) != 0x1e)
        return STACK_STEPPED;
    return isa_bits(first, 3, 0) != ARM_SP ? STACK_COPIED
           : has_register                  ? STACK_OFFSET
                                           : STACK_STEPPED;
}

static enum stack_move arm_move(uint32_t word)
{
    bool is_target = isa_bits(word, 15, 12) == ARM_SP, is_own = isa_bits(word, 19, 16) == ARM_SP;
    if (isa_bits(word, 27, 26) == 1)
        return is_target ? STACK_LOADED : STACK_STEPPED;
    if (!is_own) // also a change of mode, which has its own stack pointer
        return is_target && isa_bits(word, 27, 26) == 0 ? STACK_COPIED : STACK_LOADED;
    return is_target && isa_bits(word, 27, 25) == 0 ? STACK_OFFSET : STACK_STEPPED;
}

static enum stack_move aarch64_move(uint32_t word)
{
    if (isa_bits(word, 28, 26) == 5) // msr spsel, eret
        return STACK_LOADED;
    if (isa_bits(word, 9, 5) != AARCH64_SP)
        return STACK_COPIED;
    return isa_bits(word, 28, 21) == 0x59 ? STACK_OFFSET : STACK_STEPPED;
}

static enum stack_move x86_move(uint32_t word, bool has_rex)
{
    if (has_rex && isa_bits(word, 7, 4) == 4)
        word >>= 8;
    bool has_register = isa_bits(word, 15, 14) == 3;
    switch (isa_bits(word, 7, 0)) {
    case 0x01: // add, sub
    case 0x03:
    case 0x29:
    case 0x2b:
        return STACK_OFFSET;
    case 0x89: // mov
    case 0x8b:
        return has_register ? STACK_COPIED : STACK_LOADED;
    case 0x8d: // lea
        return isa_bits(word, 10, 8) == X86_SP && isa_bits(word, 18, 16) == X86_SP ? STACK_STEPPED
                                                                                   : STACK_COPIED;
    case 0x5c: // pop
    case 0x87: // xchg
    case 0x94:
    case 0xbc: // mov of a constant
    case 0xc7:
    case 0xcf: // iret
        return STACK_LOADED;
    default:
        return STACK_STEPPED;
    }
}

enum stack_move stack_move_of(enum isa isa, bool thumb, struct text bytes)
{
    uint32_t word = isa_first_word(bytes);
    if (bytes.length == 0)
        return STACK_COPIED;
    if (isa_is_riscv(isa))
        return riscv_move(word);
    if (isa == ISA_ARM)
        return thumb ? thumb_move(isa_bits(word, 15, 0), isa_bits(word, 31, 16)) : arm_move(word);
    if (isa == ISA_AARCH64)
        return aarch64_move(word);
    if (isa_info(isa)->has_any_length && isa_info(isa)->stack_pointer == X86_SP)
        return x86_move(word, isa_word_size(isa) == 8);
    return STACK_STEPPED;
}

// A 12-bit constant: plain for addw and subw, else a byte that is rotated.
static uint32_t thumb_constant(uint32_t first, uint32_t second)
{
    uint32_t bits =
        isa_bits(first, 10, 10) << 11 | isa_bits(second, 14, 12) << 8 | isa_bits(second, 7, 0);
    if (isa_bits(first, 9, 9) || bits < 0x400)
        return bits;
    return (0x80 | isa_bits(bits, 6, 0)) << (32 - isa_bits(bits, 11, 7));
}

// Upwards or downwards, by so many words.
static int32_t words(bool is_up, uint32_t count)
{
    return (is_up ? 4 : -4) * (int32_t)count;
}

int32_t stack_step_of(enum isa isa, bool thumb, struct text bytes)
{
    uint32_t first = isa_bits(isa_first_word(bytes), 15, 0), second = isa_first_word(bytes) >> 16;
    if (isa != ISA_ARM || !thumb)
        return 0;
    if (isa_bits(first, 15, 8) == 0xb0) // add, sub
        return words(!isa_bits(first, 7, 7), isa_bits(first, 6, 0));
    if ((first & 0xf600) == 0xb400) // push, pop
        return words(isa_bits(first, 11, 11), (uint32_t)__builtin_popcount(first & 0x1ff));
    if (first == 0xe92d || first == 0xe8bd)
        return words(first == 0xe8bd, (uint32_t)__builtin_popcount(second));
    if ((first & 0xffbf) == 0xed2d || (first & 0xffbf) == 0xecbd) // vpush, vpop
        return words(isa_bits(first, 7, 7), isa_bits(second, 7, 0));
    if ((first & 0xffef) == 0xf84d && (second & 0x900) == 0x900) // str, ldr with write-back
        return words(isa_bits(second, 9, 9), isa_bits(second, 7, 0) / 4);
    uint32_t form = first & 0xfbef;
    bool adds = form == 0xf10d || form == 0xf20d, subtracts = form == 0xf1ad || form == 0xf2ad;
    if ((adds || subtracts) && (second & 0x8f00) == ARM_SP << 8)
        return words(adds, isa_bits(thumb_constant(first, second), 29, 2));
    return 0;
}

// Cortex-M's EXC_RETURN. Bit 4 is clear if the frame has room for the floating-point registers.
unsigned stack_trap_frame_size(enum isa isa, uint32_t register_id, uint64_t value)
{
    if (isa != ISA_ARM || register_id != ARM_LR || (value | 0x7f) != UINT32_MAX)
        return 0;
    return isa_bits((uint32_t)value, 4, 4) ? 32 : 104;
}

unsigned stack_red_zone(enum isa isa)
{
    return isa == ISA_X86_64 ? 128 : 0;
}
