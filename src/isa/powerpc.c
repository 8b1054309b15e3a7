// PowerPC, of 32 and 64 bits. Bits are numbered from the lowest here, unlike in its manuals.
#include "isa/backend.h"

enum {
    SP = 1,
    LINK = REGISTER_CONTROL + 8, // special registers have their own numbers
    COUNT = REGISTER_CONTROL + 9,
    TRAP_ALWAYS = 0x7fe00008,
    BCL_20_31 = 0x429f, // the upper half
};

// The field BO can ask for a bit of the condition register, for the counter, or for neither.
static bool has_condition(uint32_t word)
{
    return (isa_bits(word, 25, 21) & 0x14) != 0x14;
}

// b and bc, with their forms that link and that take an absolute address.
static struct instruction to_offset(uint32_t word, uint64_t address, unsigned width)
{
    uint64_t target = (word & 2 ? 0 : address) + isa_sign_extend(word & ~3U, width);
    // Code reads its own address by linking to the next instruction, or over data with bcl 20,31.
    bool calls = (word & 1) && target != address + 4 && word >> 16 != BCL_20_31;
    return instruction_direct(calls ? INSTRUCTION_CALL : INSTRUCTION_JUMP, target);
}

// The instructions of primary opcode 19.
static struct instruction through_register(uint32_t word)
{
    bool links = word & 1;
    switch (isa_bits(word, 10, 1)) {
    case 16: // bclr
        return (struct instruction){.kind = links ? INSTRUCTION_CALL : INSTRUCTION_RETURN,
                                    .is_conditional = has_condition(word),
                                    .may_return = links};
    case 528: // bcctr
    case 560: // bctar
        return (struct instruction){.kind = links ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                                    .is_conditional = has_condition(word)};
    case 18:  // rfid
    case 38:  // rfmci
    case 39:  // rfdi
    case 50:  // rfi
    case 51:  // rfci
    case 82:  // rfscv
    case 102: // rfgi
    case 274: // hrfid
    case 306: // urfid
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    case 370: // stop
    case 434: // nap
        return (struct instruction){.kind = INSTRUCTION_PLAIN, .is_sleep = true};
    default:
        return instruction_of_kind(INSTRUCTION_PLAIN);
    }
}

static struct instruction classify(uint32_t word, uint64_t address)
{
    if (word == 0 || word == TRAP_ALWAYS)
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    struct instruction instruction = instruction_of_kind(INSTRUCTION_PLAIN);
    switch (isa_bits(word, 31, 26)) {
    case 16:
        instruction = to_offset(word, address, 16);
        instruction.is_conditional = has_condition(word);
        return instruction;
    case 17: // sc, scv
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    case 18:
        return to_offset(word, address, 26);
    case 19:
        return through_register(word);
    case 31: // wait, as Power ISA 3 and as Book E have it
        instruction.is_sleep = isa_bits(word, 10, 1) == 30 || isa_bits(word, 10, 1) == 62;
        return instruction;
    default:
        return instruction;
    }
}

static struct instruction decode_word(uint32_t word, uint64_t address)
{
    struct instruction instruction = classify(word, address);
    instruction.length = isa_bits(word, 31, 26) == 1 ? 8 : 4; // POWER10 has a prefix word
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

static const struct register_family registers[] = {
    {"r", 0, 0, 32},
    {"gpr", 0, 0, 32},
    {"sp", .id = SP},
    {"f", REGISTER_FLOAT, 0, 32},
    {"v", REGISTER_VECTOR, 0, 32},
    {"cr", .id = REGISTER_FLAGS},
    {"xer", .id = REGISTER_CONTROL + 1},
    {"lr", .id = LINK},
    {"ctr", .id = COUNT},
    {"", .id = 0},
};

static const char *const stub_prefixes[] = {
    "_savegpr", "_restgpr", "_savefpr",       "_restfpr",    "_savevr",
    "_restvr",  "__plt_",   "__long_branch_", "__toc_save_", NULL,
};

#define POWERPC_MEMBERS                                                                            \
    .registers = registers, .stack_pointer = SP, .first_argument = 3, .argument_count = 8,         \
    .has_flags = true

const struct isa_info isa_powerpc = {
    .name = "PowerPC",
    .word_size = 4,
    .byte_order = ISA_BIG_ENDIAN,
    .elf = {.machines = {EM_PPC}, .stub_prefixes = stub_prefixes},
    .decode = decode_big,
    .objdump = &(const struct isa_objdump){.programs = {"powerpc-eabi-objdump",
                                                        "powerpc-linux-gnu-objdump"}},
    POWERPC_MEMBERS,
};

const struct isa_info isa_powerpc64 = {
    .name = "PowerPC64",
    .word_size = 8,
    .byte_order = ISA_BIG_ENDIAN,
    .elf = {.machines = {EM_PPC64}},
    .decode = decode_big,
    .objdump = &(const struct isa_objdump){.programs = {"powerpc64-linux-gnu-objdump"},
                                           .kernel_names = {"ppc64"},
                                           .linux_program = "powerpc64-linux-gnu-objdump",
                                           .machine = "powerpc:common64"},
    POWERPC_MEMBERS,
};

const struct isa_info isa_powerpc64le = {
    .name = "little-endian PowerPC64",
    .word_size = 8,
    .byte_order = ISA_LITTLE_ENDIAN,
    .elf = {.machines = {EM_PPC64}},
    .decode = decode_little,
    .objdump = &(const struct isa_objdump){.programs = {"powerpc64le-linux-gnu-objdump"},
                                           .kernel_names = {"ppc64le"},
                                           .linux_program = "powerpc64le-linux-gnu-objdump",
                                           .machine = "powerpc:common64"},
    POWERPC_MEMBERS,
};
