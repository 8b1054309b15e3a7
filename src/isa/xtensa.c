// Little-endian Xtensa, as in the ESP32 and ESP8266, with and without register windows.
// The fields have the names of the ISA's reference manual.
#include "isa/backend.h"

enum {
    SP = 1
};

static unsigned r_of(uint32_t word)
{
    return isa_bits(word, 15, 12);
}

static unsigned t_of(uint32_t word)
{
    return isa_bits(word, 7, 4);
}

// Offsets count from four bytes past the instruction's start, whatever its length.
static struct instruction branch_by(uint64_t address, uint64_t offset)
{
    return instruction_branch(address + 4 + offset);
}

// The group ST0, which has the transfers through registers.
static struct instruction without_offset(uint32_t word)
{
    unsigned t = t_of(word), s = isa_bits(word, 11, 8);
    switch (r_of(word)) {
    case 0: // ill; ret, retw; jx; callx0 to callx12
        return instruction_of_kind(t >= 12   ? INSTRUCTION_CALL
                                   : t == 10 ? INSTRUCTION_JUMP
                                   : t >= 8  ? INSTRUCTION_RETURN
                                             : INSTRUCTION_SYSTEM_CALL);
    case 3: // rfe, rfi, and the returns from a window's overflow and underflow
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    case 4: // break
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    case 5: // syscall; simcall goes on
        return instruction_of_kind(s == 0 ? INSTRUCTION_SYSTEM_CALL : INSTRUCTION_PLAIN);
    default:
        return (struct instruction){.kind = INSTRUCTION_PLAIN, .is_sleep = r_of(word) == 7};
    }
}

// The group SI. The end of a `loop` goes back without any instruction that says so.
static struct instruction with_immediate(uint32_t word, uint64_t address)
{
    unsigned n = isa_bits(word, 5, 4), m = isa_bits(word, 7, 6), r = r_of(word);
    if (n == 0) // j
        return instruction_direct(INSTRUCTION_JUMP, address + 4 + isa_sign_extend(word >> 6, 18));
    if (n == 1) // beqz and its kin
        return branch_by(address, isa_sign_extend(word >> 12, 12));
    if (n == 2 || m >= 2 || (m == 1 && r <= 1)) // beqi, bltui, bf and their kin
        return branch_by(address, isa_sign_extend(word >> 16, 8));
    if (m == 1 && (r == 9 || r == 10)) // loopnez, loopgtz
        return branch_by(address, isa_bits(word, 23, 16));
    return instruction_of_kind(INSTRUCTION_PLAIN); // entry, loop
}

static struct instruction narrow(uint32_t word, uint64_t address)
{
    unsigned op0 = isa_bits(word, 3, 0), t = t_of(word);
    if (op0 == 12 && t >= 8) // beqz.n, bnez.n
        return branch_by(address, (t & 3) << 4 | r_of(word));
    if (op0 == 13 && r_of(word) == 15 && t <= 1) // ret.n, retw.n
        return instruction_of_kind(INSTRUCTION_RETURN);
    if (op0 == 13 && r_of(word) == 15 && (t == 2 || t == 6)) // break.n, ill.n
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    return instruction_of_kind(INSTRUCTION_PLAIN);
}

static struct instruction wide(uint32_t word, uint64_t address)
{
    switch (isa_bits(word, 3, 0)) {
    case 0:
        return isa_bits(word, 23, 16) == 0 ? without_offset(word)
                                           : instruction_of_kind(INSTRUCTION_PLAIN);
    case 5: // call0 to call12
        return instruction_direct(INSTRUCTION_CALL, (address & ~UINT64_C(3)) + 4 +
                                                        (isa_sign_extend(word >> 6, 18) << 2));
    case 6:
        return with_immediate(word, address);
    case 7:
        return branch_by(address, isa_sign_extend(word >> 16, 8));
    default:
        return instruction_of_kind(INSTRUCTION_PLAIN);
    }
}

static struct instruction decode(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    uint32_t word = isa_first_word(bytes);
    unsigned op0 = isa_bits(word, 3, 0);
    if (op0 >= 14) // a bundle, whose length each core defines for itself
        return instruction_of_kind(INSTRUCTION_UNKNOWN);
    struct instruction instruction = op0 >= 8 ? narrow(word, address) : wide(word, address);
    instruction.length = op0 >= 8 ? 2 : 3;
    return instruction;
}

static const struct register_family registers[] = {
    {"a", 0, 0, 16},
    {"sp", .id = SP},
    {"f", REGISTER_FLOAT, 0, 16},
    {"", .id = 0},
};

const struct isa_info isa_xtensa = {
    .name = "Xtensa",
    .word_size = 4,
    .byte_order = ISA_LITTLE_ENDIAN,
    .elf = {.machines = {EM_XTENSA}},
    .decode = decode,
    .has_literal_pools = true,
    .has_any_length = true,
    .registers = registers,
    .stack_pointer = SP,
    .first_argument = 2,
    .argument_count = 6,
    .objdump = &(const struct isa_objdump){.programs = {"xtensa-esp32-elf-objdump",
                                                        "xtensa-esp-elf-objdump",
                                                        "xtensa-lx106-elf-objdump"}},
};
