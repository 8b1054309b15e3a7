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
    return (struct mask_effect){mask == BASEPRI ? MASK_REPLACED : MASK_RESTORED, mask};
}

static struct mask_effect arm_effect(uint32_t word)
{
    if ((word & 0xfff9fea0) == 0xf1080080) // cps with i
        return (struct mask_effect){isa_bits(word, 18, 18) ? MASK_OFF : MASK_ON};
    if ((word & 0x0ff1f000) == 0x0321f000) // msr cpsr_c, #n
        return (struct mask_effect){isa_bits(word, 7, 7) ? MASK_OFF : MASK_ON};
    if ((word & 0x0ff1fff0) == 0x0121f000) // msr cpsr_c, Rn
        return (struct mask_effect){MASK_RESTORED};
    return (struct mask_effect){.saves = (word & 0x0fff0fff) == 0x010f0000}; // mrs
}

static struct mask_effect aarch64_effect(uint32_t word)
{
    if ((word & 0xfffff2df) == 0xd50342df) // msr daifset or daifclr, with i
        return (struct mask_effect){isa_bits(word, 5, 5) ? MASK_ON : MASK_OFF};
    if ((word & 0xffffffe0) == 0xd51b4220) // msr daif
        return (struct mask_effect){MASK_RESTORED};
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
    uint32_t value = isa_bits(word, 19, 15);
    if (!isa_bits(word, 14, 14) && !riscv_loads_constant(before, value, &value))
        effect.change = operation == CLEAR ? MASK_OFF : MASK_RESTORED;
    else if (value & (csr == MSTATUS ? MIE : SIE))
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
        return thumb ? thumb_effect(word, before) : arm_effect(word);
    if (isa == ISA_AARCH64)
        return aarch64_effect(word);
    return isa == ISA_X86 || isa == ISA_X86_64 ? x86_effect(word) : (struct mask_effect){0};
}

// A handler in Thumb code is taken for Cortex-M's.
bool handler_starts_masked(enum isa isa, bool thumb)
{
    return isa != ISA_ARM || !thumb;
}
