// 32-bit Arm: A32 and Thumb, where nearly any instruction may write the PC.
#include "isa/accesses.h"
#include "isa/backend.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    ALWAYS = 14, // the conditions below it can fail
};

static struct instruction jump_through(unsigned number)
{
    return instruction_of_kind(number == LR ? INSTRUCTION_RETURN : INSTRUCTION_JUMP);
}

// ldm with the PC in its list.
static struct instruction load_multiple(unsigned base, bool writes_back, uint32_t list)
{
    return instruction_popping_return(
        base == SP && writes_back ? 4 * (unsigned)__builtin_popcount(list) : 0);
}

static struct instruction arm_data_processing(uint32_t word)
{
    bool is_immediate = isa_bits(word, 25, 25), sets_flags = isa_bits(word, 20, 20);
    bool has_no_result = isa_bits(word, 24, 23) == 2; // comparisons, and what shares their space
    bool is_multiply_or_load = !is_immediate && isa_bits(word, 7, 7) && isa_bits(word, 4, 4);
    if (isa_bits(word, 15, 12) != PC || has_no_result || is_multiply_or_load)
        return instruction_of_kind(INSTRUCTION_PLAIN);
    if (sets_flags)
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    return isa_bits(word, 27, 4) == 0x1a0f00 ? jump_through(isa_bits(word, 3, 0)) // mov pc, Rm
                                             : instruction_of_kind(INSTRUCTION_JUMP);
}

static struct instruction arm_unconditional(uint32_t word, uint64_t target)
{
    if (isa_bits(word, 27, 25) == 5) // blx
        return instruction_direct(INSTRUCTION_CALL, target + (isa_bits(word, 24, 24) << 1));
    bool is_rfe = (word & 0x0e50ffff) == 0x08100a00;
    return instruction_of_kind(is_rfe ? INSTRUCTION_TRAP_RETURN : INSTRUCTION_PLAIN);
}

static struct instruction arm_conditional(uint32_t word, uint64_t target)
{
    if (isa_bits(word, 27, 25) == 5)
        return instruction_direct(isa_bits(word, 24, 24) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                                  target);
    if (isa_bits(word, 27, 4) == 0x12fff1) // bx
        return jump_through(isa_bits(word, 3, 0));
    if (isa_bits(word, 27, 4) == 0x12fff3) // blx
        return instruction_of_kind(INSTRUCTION_CALL);
    if (isa_bits(word, 27, 0) == 0x160006e) // eret
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    // svc; bkpt, hvc, smc; udf
    if (isa_bits(word, 27, 24) == 15 || (word & 0x0f9000f0) == 0x01000070 ||
        (word & 0x0ff000f0) == 0x07f000f0)
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    if ((word & 0x0e108000) == 0x08108000)
        return isa_bits(word, 22, 22)
                   ? instruction_of_kind(INSTRUCTION_TRAP_RETURN)
                   : load_multiple(isa_bits(word, 19, 16), isa_bits(word, 21, 21),
                                   isa_bits(word, 15, 0));
    if (isa_bits(word, 27, 12) == 0x49df) // ldr pc, [sp], #n
        return instruction_popping_return(isa_bits(word, 11, 0));
    bool is_media = isa_bits(word, 25, 25) && isa_bits(word, 4, 4);
    if ((word & 0x0c50f000) == 0x0410f000 && !is_media) // ldr pc
        return instruction_of_kind(INSTRUCTION_JUMP);
    return isa_bits(word, 27, 26) == 0 ? arm_data_processing(word)
                                       : instruction_of_kind(INSTRUCTION_PLAIN);
}

static struct instruction decode_arm(uint32_t word, uint64_t address)
{
    unsigned condition = isa_bits(word, 31, 28);
    uint64_t target = address + 8 + isa_sign_extend(isa_bits(word, 23, 0) << 2, 26);
    struct instruction instruction =
        condition > ALWAYS ? arm_unconditional(word, target) : arm_conditional(word, target);
    instruction.is_conditional = condition < ALWAYS && instruction.kind != INSTRUCTION_PLAIN;
    instruction.length = 4;
    instruction.is_sleep =
        condition <= ALWAYS && isa_bits(word, 27, 1) == 0x320f002 >> 1; // wfe, wfi
    return instruction;
}

// In both Thumb decoders `pc` is what the instruction reads as the PC: its address plus 4.
static struct instruction thumb_narrow(uint32_t half, uint64_t pc)
{
    unsigned top = isa_bits(half, 15, 8);
    if (top == 0xdf || top == 0xde || top == 0xbe) // svc, udf, bkpt
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    if (isa_bits(half, 15, 12) == 0xd)
        return instruction_branch(pc + isa_sign_extend(isa_bits(half, 7, 0) << 1, 9));
    if (isa_bits(half, 15, 11) == 0x1c)
        return instruction_direct(INSTRUCTION_JUMP,
                                  pc + isa_sign_extend(isa_bits(half, 10, 0) << 1, 12));
    if ((half & 0xf500) == 0xb100) // cbz, cbnz
        return instruction_branch(pc + (isa_bits(half, 9, 9) << 6 | isa_bits(half, 7, 3) << 1));
    if (top == 0x47) // bx, blx
        return isa_bits(half, 7, 7) ? instruction_of_kind(INSTRUCTION_CALL)
                                    : jump_through(isa_bits(half, 6, 3));
    if ((half & 0xff87) == 0x4687) // mov pc, Rm
        return jump_through(isa_bits(half, 6, 3));
    if ((half & 0xff87) == 0x4487) // add pc, Rm
        return instruction_of_kind(INSTRUCTION_JUMP);
    if (top == 0xbd) // pop
        return load_multiple(SP, true, isa_bits(half, 8, 0));
    struct instruction plain = instruction_of_kind(INSTRUCTION_PLAIN);
    if (top == 0xbf && isa_bits(half, 3, 0) != 0)
        plain.guards = (uint8_t)(4 - __builtin_ctz(half));
    return plain;
}

static struct instruction thumb_branch_or_control(uint32_t first, uint32_t second, uint64_t pc)
{
    uint32_t sign = isa_bits(first, 10, 10), j1 = isa_bits(second, 13, 13),
             j2 = isa_bits(second, 11, 11);
    uint32_t low = isa_bits(second, 10, 0) << 1;
    uint64_t far = isa_sign_extend(sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 |
                                       isa_bits(first, 9, 0) << 12 | low,
                                   25);
    if (isa_bits(second, 12, 12))
        return instruction_direct(isa_bits(second, 14, 14) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                                  pc + far);
    if (isa_bits(second, 14, 14) && !isa_bits(second, 0, 0)) // blx
        return instruction_direct(INSTRUCTION_CALL, (pc & ~(uint64_t)3) + far);
    if (isa_bits(second, 14, 14)) { // the low-overhead loops of Armv8.1-M
        uint32_t distance = isa_bits(second, 10, 1) << 2 | j2 << 1;
        if (isa_bits(first, 10, 7) != 0 || j1)
            return instruction_of_kind(INSTRUCTION_PLAIN);
        return instruction_branch(isa_bits(first, 3, 0) == PC ? pc - distance
                                                              : pc + distance); // le, wls
    }
    if (isa_bits(first, 9, 6) < ALWAYS)
        return instruction_branch(pc + isa_sign_extend(sign << 20 | j2 << 19 | j1 << 18 |
                                                           isa_bits(first, 5, 0) << 12 | low,
                                                       21));
    if (first == 0xf3de) // subs pc, lr
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    return instruction_of_kind(isa_bits(first, 15, 5) == 0x7bf
                                   ? INSTRUCTION_SYSTEM_CALL // hvc, smc, udf
                                   : INSTRUCTION_PLAIN);
}

static struct instruction thumb_wide(uint32_t first, uint32_t second, uint64_t pc)
{
    if (isa_bits(first, 15, 11) == 0x1e && isa_bits(second, 15, 15))
        return thumb_branch_or_control(first, second, pc);
    unsigned form = first & 0xffd0;
    if ((form == 0xe890 || form == 0xe910) && isa_bits(second, PC, PC))
        return load_multiple(isa_bits(first, 3, 0), isa_bits(first, 5, 5), second);
    if ((form == 0xe810 || form == 0xe990) && second == 0xc000) // rfe
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    if (first == 0xf85d && isa_bits(second, 15, 8) == 0xfb) // ldr pc, [sp], #n
        return instruction_popping_return(isa_bits(second, 7, 0));
    bool loads_pc = (first & 0xff70) == 0xf850 && isa_bits(second, 15, 12) == PC;
    bool is_table_branch = isa_bits(first, 15, 4) == 0xe8d && isa_bits(second, 15, 5) == 0x780;
    return instruction_of_kind(loads_pc || is_table_branch ? INSTRUCTION_JUMP : INSTRUCTION_PLAIN);
}

static struct instruction decode_thumb(uint32_t word, uint64_t address)
{
    uint32_t first = isa_bits(word, 15, 0);
    bool is_wide = isa_bits(first, 15, 11) > 0x1c;
    struct instruction instruction = is_wide
                                         ? thumb_wide(first, isa_bits(word, 31, 16), address + 4)
                                         : thumb_narrow(first, address + 4);
    instruction.length = is_wide ? 4 : 2;
    instruction.is_sleep = (first | 0x10) == 0xbf30 || (word | 0x10000) == 0x8003f3af; // wfe, wfi
    instruction.sets_task_stack = (word & ~0xfU) == 0x8809f380;
    return instruction;
}

static struct instruction decode(struct text bytes, uint64_t address, bool thumb)
{
    uint32_t word = isa_first_word(bytes);
    return thumb ? decode_thumb(word, address) : decode_arm(word, address);
}

// "mov lr, pc", under any condition.
static bool sets_return_address(struct text bytes, bool thumb)
{
    return !thumb && isa_bits(isa_first_word(bytes), 27, 0) == 0x01a0e00f;
}

// The single and double registers overlap, but each has an id of its own.
static const struct register_family registers[] = {
    {"sp", .id = 13},
    {"lr", .id = 14},
    {"pc", .id = 15},
    {"r", 0, 0, 16},
    {"cpsr", .id = REGISTER_FLAGS},
    {"xpsr", .id = REGISTER_FLAGS},
    {"psr", .id = REGISTER_FLAGS},
    {"apsr", .id = REGISTER_FLAGS},
    {"msp", .id = 13},
    {"psp", .id = 13},
    {"sb", .id = 9},
    {"sl", .id = 10},
    {"fp", .id = 11},
    {"ip", .id = 12},
    {"s", REGISTER_FLOAT, 0, 32},
    {"d", REGISTER_FLOAT + 32, 0, 32},
    {"q", REGISTER_VECTOR, 0, 16},
    {"fpscr", .id = REGISTER_CONTROL},
    {"spsr", .id = REGISTER_CONTROL + 1},
    {"control", .id = REGISTER_CONTROL + 2},
    {"primask", .id = REGISTER_CONTROL + 3},
    {"basepri", .id = REGISTER_CONTROL + 4},
    {"faultmask", .id = REGISTER_CONTROL + 5},
    {"ttbr0", .id = REGISTER_CONTROL + 7},
    {"other", .id = REGISTER_CONTROL + 6}, // for a trace's writes to any that is not listed
    {"", .id = 0},
};

// The singles are listed, or GDB would take each from its double, whose other half may be unknown.
static const struct isa_gdb_row gdb_rows[] = {
    {"org.gnu.gdb.arm.core", "r", 0, 13, ISA_GDB_WORD, "uint32"},
    {NULL, "sp", 13, 1, ISA_GDB_WORD, "data_ptr"},
    {NULL, "lr", 14, 1, ISA_GDB_WORD, "uint32"},
    {NULL, "pc", ISA_GDB_PC, 1, ISA_GDB_WORD, "code_ptr"},
    {NULL, "cpsr", REGISTER_FLAGS, 1, ISA_GDB_WORD, "uint32"},
    {"org.gnu.gdb.arm.vfp", "d", REGISTER_FLOAT + 32, 32, 8, "ieee_double"},
    {NULL, "s", REGISTER_FLOAT, 32, 4, "ieee_single"},
    {NULL, "fpscr", REGISTER_CONTROL, 1, ISA_GDB_WORD, "uint32"},
    {"tracegloss.control", .id = REGISTER_CONTROL + 1},
};

static const struct isa_gdb_row cortex_m_rows[] = {
    {"org.gnu.gdb.arm.m-profile", "r", 0, 13, ISA_GDB_WORD, "uint32"},
    {NULL, "sp", 13, 1, ISA_GDB_WORD, "data_ptr"},
    {NULL, "lr", 14, 1, ISA_GDB_WORD, "uint32"},
    {NULL, "pc", ISA_GDB_PC, 1, ISA_GDB_WORD, "code_ptr"},
    {NULL, "xpsr", REGISTER_FLAGS, 1, ISA_GDB_WORD, "uint32"},
    {"org.gnu.gdb.arm.vfp", "d", REGISTER_FLOAT + 32, 16, 8, "ieee_double"},
    {NULL, "s", REGISTER_FLOAT, 32, 4, "ieee_single"},
    {NULL, "fpscr", REGISTER_CONTROL, 1, ISA_GDB_WORD, "uint32"},
    {"tracegloss.control", .id = REGISTER_CONTROL + 1},
};

// Reads Tag_CPU_arch_profile, of the "Addenda to the ABI for the Arm Architecture".
static const struct isa_gdb_row *gdb_rows_for(struct cursor attributes)
{
    enum {
        RAW_NAME = 4,
        NAME = 5,
        PROFILE = 7,
        CONFORMANCE = 67,
        LENGTH_AND_TAG = 5
    };
    cursor_bytes(&attributes, LENGTH_AND_TAG);
    cursor_string(&attributes); // the vendor
    cursor_bytes(&attributes, LENGTH_AND_TAG);
    while (!attributes.failed) {
        uint64_t tag = cursor_uleb(&attributes);
        if (tag == RAW_NAME || tag == NAME || tag == CONFORMANCE)
            cursor_string(&attributes);
        else if (cursor_uleb(&attributes) == 'M' && tag == PROFILE)
            return cortex_m_rows;
    }
    return NULL;
}

// Mapping symbols, such as "$d" and "$t.12".
static bool is_special_symbol(struct text name)
{
    return name.length >= 2 && name.start[0] == '$' && (name.length == 2 || name.start[2] == '.');
}

// Thumb's forms with two operands, such as `adds r6, #1`, also read the register that they write.
static bool only_writes_first(struct text assembly)
{
    if (text_starts_with(assembly, "mov"))
        return !text_starts_with(assembly, "movt");
    const char *comma = memchr(assembly.start, ',', assembly.length);
    bool has_three = comma && memchr(comma + 1, ',', (size_t)(text_end(assembly) - comma - 1));
    return text_starts_with(assembly, "ldr") ||
           (has_three && !memchr(assembly.start, '{', assembly.length));
}

// A change of mode switches the stack pointer, and may switch the registers from r8 on.
static bool may_be_banked(uint32_t id, bool with_sp)
{
    return id >= REGISTER_INTEGER + 8 && with_sp;
}

static const struct isa_operands operands = {
    .only_writes_first = only_writes_first,
    .may_be_banked = may_be_banked,
};

static const struct isa_objdump objdump = {
    .programs = {"arm-none-eabi-objdump", "arm-linux-gnueabihf-objdump"},
    .kernel_names = {"a"}, // armv7l, aarch64
    .linux_program = "arm-linux-gnueabihf-objdump",
    .machine = "arm",
};

static const char *const stub_prefixes[] = {"__gnu_thumb1_case_", "__ARMv",   "__ARMV",
                                            "__Thumbv",           "__ThumbV", NULL};
static const char *const stub_suffixes[] = {"_veneer", "_from_thumb", "_from_arm", NULL};

const struct isa_info isa_arm = {
    .name = "Arm",
    .word_size = 4,
    .elf = {.machines = {EM_ARM},
            .plt_relocation = R_ARM_JUMP_SLOT,
            .plt_layouts = {{".plt", 20, 12}, {".plt", 32, 16}},
            .thumb_mark = "$t",
            .non_thumb_mark = "$a",
            .is_special_symbol = is_special_symbol,
            .stub_prefixes = stub_prefixes,
            .stub_suffixes = stub_suffixes},
    .decode = decode,
    .sets_return_address = sets_return_address,
    .has_thumb_state = true,
    .has_literal_pools = true,
    .any_jump_may_return = true,
    .handlers_return_normally = true,
    .registers = registers,
    .stack_pointer = SP,
    .argument_count = 4,
    .has_flags = true,
    .has_bank_suffixes = true,
    .has_overlapping_floats = true,
    .operands = &operands,
    .accesses = &arm_accesses,
    .gdb = &(const struct isa_gdb){"arm", gdb_rows, gdb_rows_for, SHT_ARM_ATTRIBUTES},
    .objdump = &objdump,
};
