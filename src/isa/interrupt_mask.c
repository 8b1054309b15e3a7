#include "isa/interrupt_mask.h"

#include "isa/backend.h"

enum {
    PRIMASK,
    BASEPRI,
    FAULTMASK,
};

// The last `size` bytes as an opcode, or 0.
static uint32_t last_word(struct text code, size_t size)
{
    return code.length >= size ? isa_first_word(text_after(code, code.length - size)) : 0;
}

static bool is_thumb_mrs(uint32_t word)
{
    return (word & 0xf000ffff) == 0x8000f3ef;
}

// Whether the code ends by loading a constant into the register, and whether that is 0.
static bool thumb_loads_constant(struct text code, unsigned number, bool *is_zero)
{
    if (last_word(code, 2) == 0xb672) // cpsid i, for an erratum of the Cortex-M7
        code.length -= 2;
    uint32_t wide = last_word(code, 4);
    if (is_thumb_mrs(wide) && isa_bits(wide, 27, 24) != number) {
        code.length -= 4;
        wide = last_word(code, 4);
    }
    if ((wide & 0x8000fbef) == 0xf04f && isa_bits(wide, 27, 24) == number) { // mov.w
        *is_zero = (wide & 0x70ff0400) == 0;
        return true;
    }
    uint32_t narrow = last_word(code, 2);
    *is_zero = isa_bits(narrow, 7, 0) == 0;
    return number < 8 && isa_bits(narrow, 15, 8) == (0x20 | number); // movs
}

// What a mask's new value does if it has just had constant bits set or cleared.
static enum mask_change change_by_bit(bool is_set, bool is_cleared)
{
    return is_set ? MASK_OFF : is_cleared ? MASK_ON : MASK_RESTORED;
}

// orr or bic with a small constant that has bit 0.
static enum mask_change thumb_change_before(struct text code, unsigned number)
{
    uint32_t word = last_word(code, 4);
    uint32_t form = isa_bits(word, 27, 24) == number ? word & 0xf001ffe0 : 0;
    return change_by_bit(form == 0x0001f040, form == 0x0001f020);
}

static struct mask_effect thumb_effect(uint32_t word, struct text before)
{
    enum {
        SYSM_PRIMASK = 16,
        SYSM_BASEPRI_MAX = 18,
        SYSM_FAULTMASK = 19
    };
    if ((word & 0xffe8) == 0xb660 && isa_bits(word, 1, 0)) // cps
        return (struct mask_effect){isa_bits(word, 4, 4) ? MASK_OFF : MASK_ON,
                                    isa_bits(word, 1, 1) ? PRIMASK : FAULTMASK};
    unsigned special = isa_bits(word, 23, 16);
    if (special < SYSM_PRIMASK || special > SYSM_FAULTMASK)
        return (struct mask_effect){0};
    uint8_t mask = special == SYSM_PRIMASK     ? PRIMASK
                   : special == SYSM_FAULTMASK ? FAULTMASK
                                               : BASEPRI;
    if (is_thumb_mrs(word))
        return (struct mask_effect){MASK_KEPT, mask, true};
    if ((word & 0xff00fff0) != 0x8800f380) // msr
        return (struct mask_effect){0};
    bool is_zero, is_constant = thumb_loads_constant(before, isa_bits(word, 3, 0), &is_zero);
    if (special == SYSM_BASEPRI_MAX)
        return (struct mask_effect){is_constant && is_zero ? MASK_KEPT : MASK_OFF, mask};
    if (is_constant)
        return (struct mask_effect){is_zero ? MASK_ON : MASK_OFF, mask};
    return (struct mask_effect){
        mask == BASEPRI ? MASK_REPLACED : thumb_change_before(before, isa_bits(word, 3, 0)), mask};
}

// orr or bic with a small constant that has the I bit.
static enum mask_change arm_change_before(struct text code, unsigned number)
{
    uint32_t word = last_word(code, 4);
    uint32_t form = isa_bits(word, 15, 12) == number ? word & 0xffe00f80 : 0;
    return change_by_bit(form == 0xe3800080, form == 0xe3c00080);
}

static struct mask_effect arm_effect(uint32_t word, struct text before)
{
    if ((word & 0xfff9fea0) == 0xf1080080) // cps with i
        return (struct mask_effect){isa_bits(word, 18, 18) ? MASK_OFF : MASK_ON};
    if ((word & 0x0ff1f000) == 0x0321f000) // msr cpsr_c, #n
        return (struct mask_effect){isa_bits(word, 7, 7) ? MASK_OFF : MASK_ON};
    if ((word & 0x0ff1fff0) == 0x0121f000) // msr cpsr_c, Rn
        return (struct mask_effect){arm_change_before(before, isa_bits(word, 3, 0))};
    return (struct mask_effect){.saves = (word & 0x0fff0fff) == 0x010f0000}; // mrs
}

// orr or and with a constant. That is a run of ones, rotated to the right; shorter patterns that
// repeat are of no use for DAIF.
static enum mask_change aarch64_change_before(struct text code, unsigned number)
{
    enum {
        I_BIT = 7
    };
    uint32_t word = last_word(code, 4);
    bool is_wide = isa_bits(word, 22, 22);
    unsigned width = is_wide ? 64 : 32, last_one = isa_bits(word, 15, 10);
    bool has_bit = (I_BIT + isa_bits(word, 21, 16)) % width <= last_one;
    uint32_t form = isa_bits(word, 4, 0) == number && last_one < width ? word & 0x7f800000 : 0;
    return change_by_bit(form == 0x32000000 && has_bit, form == 0x12000000 && !has_bit);
}

static struct mask_effect aarch64_effect(uint32_t word, struct text before)
{
    if ((word & 0xfffff2df) == 0xd50342df) // msr daifset or daifclr, with i
        return (struct mask_effect){isa_bits(word, 5, 5) ? MASK_ON : MASK_OFF};
    if ((word & 0xffffffe0) == 0xd51b4220) // msr daif
        return (struct mask_effect){aarch64_change_before(before, isa_bits(word, 4, 0))};
    return (struct mask_effect){.saves = (word & 0xffffffe0) == 0xd53b4220}; // mrs
}

// The low bits of a constant that the code ends by loading into the register: li or lui.
static bool riscv_loads_constant(struct text code, unsigned number, uint32_t *value)
{
    uint32_t wide = last_word(code, 4), narrow = last_word(code, 2);
    *value = 0;
    if (isa_bits(wide, 11, 7) == number && (wide & 0xff07f) == 0x13) {
        *value = isa_bits(wide, 31, 20);
        return true;
    }
    if (isa_bits(narrow, 11, 7) == number && (narrow & 0xe003) == 0x4001) {
        *value = isa_bits(narrow, 6, 2);
        return true;
    }
    return number == 0 || (isa_bits(wide, 11, 7) == number && (wide & 0x7f) == 0x37) ||
           (isa_bits(narrow, 11, 7) == number && (narrow & 0xe003) == 0x6001);
}

// andi, c.andi or ori. Unlike Arm's bits, this one is set for on.
static enum mask_change riscv_change_before(struct text code, unsigned number, uint32_t bit)
{
    uint32_t wide = last_word(code, 4), narrow = last_word(code, 2);
    uint32_t form = isa_bits(wide, 11, 7) == number ? wide & 0x707f : 0;
    bool has_bit = isa_bits(wide, 31, 20) & bit;
    bool is_narrow_and = (narrow & 0xec03) == 0x8801 && 8 + isa_bits(narrow, 9, 7) == number;
    return change_by_bit((form == 0x7013 && !has_bit) ||
                             (is_narrow_and && !(isa_bits(narrow, 6, 2) & bit)),
                         form == 0x6013 && has_bit);
}

static struct mask_effect riscv_effect(uint32_t word, struct text before)
{
    enum {
        WRITE = 1,
        SET,
        CLEAR,
        SSTATUS = 0x100,
        MSTATUS = 0x300,
        SIE = 2,
        MIE = 8
    };
    unsigned csr = isa_bits(word, 31, 20), operation = isa_bits(word, 13, 12);
    if ((word & 0x7f) != 0x73 || !operation || (csr != MSTATUS && csr != SSTATUS))
        return (struct mask_effect){0};
    struct mask_effect effect = {.saves = isa_bits(word, 11, 7) != 0};
    uint32_t operand = isa_bits(word, 19, 15), value = operand, bit = csr == MSTATUS ? MIE : SIE;
    if (!isa_bits(word, 14, 14) && !riscv_loads_constant(before, operand, &value))
        effect.change = operation == CLEAR ? MASK_OFF
                        : operation == SET ? MASK_RESTORED
                                           : riscv_change_before(before, operand, bit);
    else if (value & bit)
        effect.change = operation == CLEAR ? MASK_OFF : MASK_ON;
    else if (operation == WRITE)
        effect.change = MASK_OFF;
    return effect;
}

static struct mask_effect x86_effect(uint32_t word)
{
    unsigned first = word & 0xff; // cli, sti, popf, pushf
    return (struct mask_effect){first == 0xfa   ? MASK_OFF
                                : first == 0xfb ? MASK_ON
                                : first == 0x9d ? MASK_RESTORED
                                                : MASK_KEPT,
                                .saves = first == 0x9c};
}

struct mask_effect mask_effect_of(enum isa isa, bool thumb, uint32_t word, struct text before)
{
    if (isa_is_riscv(isa))
        return riscv_effect(word, before);
    if (isa == ISA_ARM)
        return thumb ? thumb_effect(word, before) : arm_effect(word, before);
    if (isa == ISA_AARCH64)
        return aarch64_effect(word, before);
    return isa == ISA_X86 || isa == ISA_X86_64 ? x86_effect(word) : (struct mask_effect){0};
}

// A handler in Thumb code is taken for Cortex-M's.
bool handler_starts_masked(enum isa isa, bool thumb)
{
    return isa != ISA_ARM || !thumb;
}
