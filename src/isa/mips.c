// MIPS, of 32 and 64 bits, up to release 6. MIPS16 and microMIPS are not decoded.
#include "isa/backend.h"

enum {
    K0 = 26, // k0 and k1 belong to trap handlers
    K1 = 27,
    SP = 29,
    RA = 31,
    MIPS16_OR_MICROMIPS = 0x06000000, // in an ELF header's flags
};

static unsigned rs_of(uint32_t word)
{
    return isa_bits(word, 25, 21);
}

static unsigned rt_of(uint32_t word)
{
    return isa_bits(word, 20, 16);
}

static uint64_t target_of(uint32_t word, uint64_t address, unsigned width)
{
    return address + 4 + (isa_sign_extend(word, width) << 2);
}

static struct instruction delayed(struct instruction instruction)
{
    instruction.has_delay_slot = true;
    return instruction;
}

static struct instruction jump_through(unsigned number)
{
    return instruction_of_kind(number == RA ? INSTRUCTION_RETURN : INSTRUCTION_JUMP);
}

static struct instruction special(uint32_t word)
{
    unsigned function = isa_bits(word, 5, 0), rs = rs_of(word);
    if (function == 12 || function == 13) // syscall, break
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    if (function != 8 && function != 9) // jr, jalr
        return instruction_of_kind(INSTRUCTION_PLAIN);
    if (function == 9 && isa_bits(word, 15, 11) != 0)
        return delayed(instruction_of_kind(INSTRUCTION_CALL));
    // MIPS I has no eret: a handler ends in "jr k0", with rfe in the slot.
    return delayed(rs == K0 || rs == K1 ? instruction_of_kind(INSTRUCTION_TRAP_RETURN)
                                        : jump_through(rs));
}

// bltz and bgez, with their forms that link and that are "likely".
static struct instruction on_sign(uint32_t word, uint64_t address)
{
    unsigned rt = rt_of(word);
    bool tests_zero = rs_of(word) == 0, is_bgez = rt & 1;
    if ((rt & 0x0c) != 0 || (tests_zero && !is_bgez))
        return instruction_of_kind(INSTRUCTION_PLAIN);
    struct instruction branch = instruction_branch(target_of(word, address, 16));
    branch.is_conditional = !tests_zero;
    // Code reads its own address by linking to the instruction after the slot.
    if ((rt & 0x10) && branch.target != address + 8)
        branch.kind = INSTRUCTION_CALL;
    return delayed(branch);
}

static struct instruction system_control(uint32_t word)
{
    unsigned function = isa_bits(word, 25, 25) ? isa_bits(word, 5, 0) : 0;
    if (function == 0x18 || function == 0x1f) // eret, deret
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    return (struct instruction){.kind = INSTRUCTION_PLAIN, .is_sleep = function == 0x20};
}

// bc1f and its kin, and those of the vector unit.
static bool is_coprocessor_branch(uint32_t word)
{
    unsigned format = rs_of(word);
    bool is_vector = isa_bits(word, 31, 26) == 0x11 && format >= 0x18;
    return (format >= 8 && format <= 0x0b) || format == 0x0d || format == 0x0f || is_vector;
}

// Release 6 gave these opcodes of addi, daddi and coprocessor 2 to branches without a slot.
static struct instruction compact(uint32_t word, uint64_t address)
{
    unsigned opcode = isa_bits(word, 31, 26), rs = rs_of(word), rt = rt_of(word);
    struct instruction instruction;
    if (opcode == 0x32 || opcode == 0x3a) { // bc, balc
        instruction = instruction_direct(opcode == 0x32 ? INSTRUCTION_JUMP : INSTRUCTION_CALL,
                                         target_of(word, address, 26));
    } else if (opcode == 0x08 || opcode == 0x18) { // beqc, bnec; beqzalc, bnezalc
        instruction = instruction_branch(target_of(word, address, 16));
        instruction.kind = rs == 0 && rt != 0 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
    } else if (rs != 0) { // beqzc, bnezc
        instruction = instruction_branch(target_of(word, address, 21));
    } else { // jic, jialc
        instruction = opcode == 0x36 ? jump_through(rt) : instruction_of_kind(INSTRUCTION_CALL);
    }
    // "addi t0, zero, 0" reads as a call to the next instruction, which would always seem taken.
    if (instruction.is_direct && instruction.target == address + 4)
        return instruction_of_kind(INSTRUCTION_PLAIN);
    instruction.may_be_plain = true;
    return instruction;
}

// blez and bgtz. With a second register they are release 6's comparisons, without a slot.
static struct instruction on_order(uint32_t word, uint64_t address)
{
    struct instruction branch = instruction_branch(target_of(word, address, 16));
    unsigned rs = rs_of(word), rt = rt_of(word);
    if (rt == 0)
        return delayed(branch);
    if (isa_bits(word, 31, 26) < 8 && (rs == 0 || rs == rt)) // blezalc and its kin
        branch.kind = INSTRUCTION_CALL;
    return branch;
}

static struct instruction classify(uint32_t word, uint64_t address)
{
    unsigned opcode = isa_bits(word, 31, 26);
    struct instruction branch = delayed(instruction_branch(target_of(word, address, 16)));
    switch (opcode) {
    case 0x00:
        return special(word);
    case 0x01:
        return on_sign(word, address);
    case 0x02: // j
    case 0x03: // jal
        return delayed(instruction_direct(opcode == 0x02 ? INSTRUCTION_JUMP : INSTRUCTION_CALL,
                                          (address + 4) >> 28 << 28 | isa_bits(word, 25, 0) << 2));
    case 0x04: // beq
    case 0x14:
        branch.is_conditional = rs_of(word) != rt_of(word);
        return branch;
    case 0x05: // bne
    case 0x15:
        return branch;
    case 0x06:
    case 0x07:
    case 0x16:
    case 0x17:
        return on_order(word, address);
    case 0x10:
        return system_control(word);
    case 0x11:
    case 0x12:
        return is_coprocessor_branch(word) ? branch : instruction_of_kind(INSTRUCTION_PLAIN);
    case 0x08:
    case 0x18:
    case 0x32:
    case 0x36:
    case 0x3a:
    case 0x3e:
        return compact(word, address);
    default:
        return instruction_of_kind(INSTRUCTION_PLAIN);
    }
}

static struct instruction decode_word(uint32_t word, uint64_t address)
{
    struct instruction instruction = classify(word, address);
    instruction.length = 4;
    return instruction;
}

static struct instruction decode_big(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    return decode_word(__builtin_bswap32(isa_first_word(bytes)), address);
}

static struct instruction decode_little(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    return decode_word(isa_first_word(bytes), address);
}

// The names of the o32 ABI, which QEMU prints for all.
static const struct register_family registers[] = {
    {"zero", .id = 0}, {"at", .id = 1},  {"v", 2, 0, 2},
    {"a", 4, 0, 4},    {"t", 8, 0, 8},   {"s", 16, 0, 8},
    {"t", 24, 8, 2},   {"k", K0, 0, 2},  {"gp", .id = 28},
    {"sp", .id = SP},  {"s8", .id = 30}, {"fp", .id = 30},
    {"ra", .id = RA},  {"r", 0, 0, 32},  {"f", REGISTER_FLOAT, 0, 32},
    {"", .id = 0},
};

// The linker's stubs that load t9 for position-independent code.
static const char *const stub_prefixes[] = {".pic.", "__LA25Thunk_", NULL};

// Each of these reads all four.
static const struct isa_objdump objdump = {
    .programs = {"mips-mti-elf-objdump", "mips-linux-gnu-objdump", "mipsel-linux-gnu-objdump"},
};

#define MIPS_MEMBERS(bytes)                                                                        \
    .word_size = (bytes),                                                                          \
    .elf = {.machines = {EM_MIPS},                                                                 \
            .word_size = (bytes),                                                                  \
            .undecoded_flags = MIPS16_OR_MICROMIPS,                                                \
            .stub_prefixes = stub_prefixes},                                                       \
    .registers = registers, .stack_pointer = SP, .first_argument = 4, .argument_count = 4,         \
    .has_zero_register = true, .objdump = &objdump

const struct isa_info isa_mips = {
    .name = "MIPS",
    .byte_order = ISA_BIG_ENDIAN,
    .decode = decode_big,
    MIPS_MEMBERS(4),
};

const struct isa_info isa_mipsel = {
    .name = "little-endian MIPS",
    .byte_order = ISA_LITTLE_ENDIAN,
    .decode = decode_little,
    MIPS_MEMBERS(4),
};

const struct isa_info isa_mips64 = {
    .name = "MIPS64",
    .byte_order = ISA_BIG_ENDIAN,
    .decode = decode_big,
    MIPS_MEMBERS(8),
};

const struct isa_info isa_mips64el = {
    .name = "little-endian MIPS64",
    .byte_order = ISA_LITTLE_ENDIAN,
    .decode = decode_little,
    MIPS_MEMBERS(8),
};
