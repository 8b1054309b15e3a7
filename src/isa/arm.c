// A32 and Thumb, where nearly any instruction may write the PC.
#include "isa/decoders.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    ALWAYS = 14, // the conditions below it can fail
};

static struct instruction jump_through(unsigned number)
{
    return of_kind(number == LR ? INSTRUCTION_RETURN : INSTRUCTION_JUMP);
}

// ldm with the PC in its list.
static struct instruction load_multiple(unsigned base, bool writes_back, uint32_t list)
{
    return popping_return(base == SP && writes_back ? 4 * (unsigned)__builtin_popcount(list) : 0);
}

static struct instruction arm_data_processing(uint32_t word)
{
    bool is_immediate = bits(word, 25, 25), sets_flags = bits(word, 20, 20);
    bool has_no_result = bits(word, 24, 23) == 2; // comparisons, and what shares their space
    bool is_multiply_or_load = !is_immediate && bits(word, 7, 7) && bits(word, 4, 4);
    if (bits(word, 15, 12) != PC || has_no_result || is_multiply_or_load)
        return of_kind(INSTRUCTION_PLAIN);
    if (sets_flags)
        return of_kind(INSTRUCTION_TRAP_RETURN);
    return bits(word, 27, 4) == 0x1a0f00 ? jump_through(bits(word, 3, 0)) // mov pc, Rm
                                         : of_kind(INSTRUCTION_JUMP);
}

static struct instruction arm_unconditional(uint32_t word, uint64_t target)
{
    if (bits(word, 27, 25) == 5) // blx
        return direct(INSTRUCTION_CALL, target + (bits(word, 24, 24) << 1));
    bool is_rfe = (word & 0x0e50ffff) == 0x08100a00;
    return of_kind(is_rfe ? INSTRUCTION_TRAP_RETURN : INSTRUCTION_PLAIN);
}

static struct instruction arm_conditional(uint32_t word, uint64_t target)
{
    if (bits(word, 27, 25) == 5)
        return direct(bits(word, 24, 24) ? INSTRUCTION_CALL : INSTRUCTION_JUMP, target);
    if (bits(word, 27, 4) == 0x12fff1) // bx
        return jump_through(bits(word, 3, 0));
    if (bits(word, 27, 4) == 0x12fff3) // blx
        return of_kind(INSTRUCTION_CALL);
    if (bits(word, 27, 0) == 0x160006e) // eret
        return of_kind(INSTRUCTION_TRAP_RETURN);
    // svc; bkpt, hvc, smc; udf
    if (bits(word, 27, 24) == 15 || (word & 0x0f9000f0) == 0x01000070 ||
        (word & 0x0ff000f0) == 0x07f000f0)
        return of_kind(INSTRUCTION_SYSTEM_CALL);
    if ((word & 0x0e108000) == 0x08108000)
        return bits(word, 22, 22)
                   ? of_kind(INSTRUCTION_TRAP_RETURN)
                   : load_multiple(bits(word, 19, 16), bits(word, 21, 21), bits(word, 15, 0));
    if (bits(word, 27, 12) == 0x49df) // ldr pc, [sp], #n
        return popping_return(bits(word, 11, 0));
    bool is_media = bits(word, 25, 25) && bits(word, 4, 4);
    if ((word & 0x0c50f000) == 0x0410f000 && !is_media) // ldr pc
        return of_kind(INSTRUCTION_JUMP);
    return bits(word, 27, 26) == 0 ? arm_data_processing(word) : of_kind(INSTRUCTION_PLAIN);
}

struct instruction decode_arm(uint32_t word, uint64_t address)
{
    unsigned condition = bits(word, 31, 28);
    uint64_t target = address + 8 + sign_extend(bits(word, 23, 0) << 2, 26);
    struct instruction instruction =
        condition > ALWAYS ? arm_unconditional(word, target) : arm_conditional(word, target);
    instruction.is_conditional = condition < ALWAYS && instruction.kind != INSTRUCTION_PLAIN;
    instruction.length = 4;
    return instruction;
}

// In both Thumb decoders `pc` is what the instruction reads as the PC: its address plus 4.
static struct instruction thumb_narrow(uint32_t half, uint64_t pc)
{
    unsigned top = bits(half, 15, 8);
    if (top == 0xdf || top == 0xde || top == 0xbe) // svc, udf, bkpt
        return of_kind(INSTRUCTION_SYSTEM_CALL);
    if (bits(half, 15, 12) == 0xd)
        return branch(pc + sign_extend(bits(half, 7, 0) << 1, 9));
    if (bits(half, 15, 11) == 0x1c)
        return direct(INSTRUCTION_JUMP, pc + sign_extend(bits(half, 10, 0) << 1, 12));
    if ((half & 0xf500) == 0xb100) // cbz, cbnz
        return branch(pc + (bits(half, 9, 9) << 6 | bits(half, 7, 3) << 1));
    if (top == 0x47) // bx, blx
        return bits(half, 7, 7) ? of_kind(INSTRUCTION_CALL) : jump_through(bits(half, 6, 3));
    if ((half & 0xff87) == 0x4687) // mov pc, Rm
        return jump_through(bits(half, 6, 3));
    if ((half & 0xff87) == 0x4487) // add pc, Rm
        return of_kind(INSTRUCTION_JUMP);
    if (top == 0xbd) // pop
        return load_multiple(SP, true, bits(half, 8, 0));
    struct instruction plain = of_kind(INSTRUCTION_PLAIN);
    if (top == 0xbf && bits(half, 3, 0) != 0)
        plain.guards = (uint8_t)(4 - __builtin_ctz(half));
    return plain;
}

static struct instruction thumb_branch_or_control(uint32_t first, uint32_t second, uint64_t pc)
{
    uint32_t sign = bits(first, 10, 10), j1 = bits(second, 13, 13), j2 = bits(second, 11, 11);
    uint32_t low = bits(second, 10, 0) << 1;
    uint64_t far = sign_extend(sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 |
                                   bits(first, 9, 0) << 12 | low,
                               25);
    if (bits(second, 12, 12))
        return direct(bits(second, 14, 14) ? INSTRUCTION_CALL : INSTRUCTION_JUMP, pc + far);
    if (bits(second, 14, 14) && !bits(second, 0, 0)) // blx
        return direct(INSTRUCTION_CALL, (pc & ~(uint64_t)3) + far);
    if (bits(second, 14, 14)) { // the low-overhead loops of Armv8.1-M
        uint32_t distance = bits(second, 10, 1) << 2 | j2 << 1;
        if (bits(first, 10, 7) != 0 || j1)
            return of_kind(INSTRUCTION_PLAIN);
        return branch(bits(first, 3, 0) == PC ? pc - distance : pc + distance); // le, wls
    }
    if (bits(first, 9, 6) < ALWAYS)
        return branch(
            pc + sign_extend(sign << 20 | j2 << 19 | j1 << 18 | bits(first, 5, 0) << 12 | low, 21));
    if (first == 0xf3de) // subs pc, lr
        return of_kind(INSTRUCTION_TRAP_RETURN);
    return of_kind(bits(first, 15, 5) == 0x7bf ? INSTRUCTION_SYSTEM_CALL // hvc, smc, udf
                                               : INSTRUCTION_PLAIN);
}

static struct instruction thumb_wide(uint32_t first, uint32_t second, uint64_t pc)
{
    if (bits(first, 15, 11) == 0x1e && bits(second, 15, 15))
        return thumb_branch_or_control(first, second, pc);
    unsigned form = first & 0xffd0;
    if ((form == 0xe890 || form == 0xe910) && bits(second, PC, PC))
        return load_multiple(bits(first, 3, 0), bits(first, 5, 5), second);
    if ((form == 0xe810 || form == 0xe990) && second == 0xc000) // rfe
        return of_kind(INSTRUCTION_TRAP_RETURN);
    if (first == 0xf85d && bits(second, 15, 8) == 0xfb) // ldr pc, [sp], #n
        return popping_return(bits(second, 7, 0));
    bool loads_pc = (first & 0xff70) == 0xf850 && bits(second, 15, 12) == PC;
    bool is_table_branch = bits(first, 15, 4) == 0xe8d && bits(second, 15, 5) == 0x780;
    return of_kind(loads_pc || is_table_branch ? INSTRUCTION_JUMP : INSTRUCTION_PLAIN);
}

struct instruction decode_thumb(uint32_t word, uint64_t address)
{
    uint32_t first = bits(word, 15, 0);
    bool is_wide = bits(first, 15, 11) > 0x1c;
    struct instruction instruction = is_wide ? thumb_wide(first, bits(word, 31, 16), address + 4)
                                             : thumb_narrow(first, address + 4);
    instruction.length = is_wide ? 4 : 2;
    return instruction;
}
