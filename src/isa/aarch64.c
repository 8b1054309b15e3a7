// AArch64, whose instructions are called A64.
#include "isa/accesses.h"
#include "isa/backend.h"

enum {
    SP = 31
};

// br, blr, ret and eret, each also in its forms that authenticate the pointer.
static enum instruction_kind kind_through_register(uint32_t word)
{
    switch (isa_bits(word, 23, 21)) {
    case 0:
        return INSTRUCTION_JUMP;
    case 1:
        return INSTRUCTION_CALL;
    case 2:
        return INSTRUCTION_RETURN;
    default:
        return INSTRUCTION_TRAP_RETURN;
    }
}

static struct instruction classify(uint32_t word, uint64_t address)
{
    if (isa_bits(word, 30, 26) == 0x05) // b, bl
        return instruction_direct(isa_bits(word, 31, 31) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                                  address + isa_sign_extend(isa_bits(word, 25, 0) << 2, 28));
    if (isa_bits(word, 31, 24) == 0x54 || isa_bits(word, 30, 25) == 0x1a) // b.cond, cbz, cbnz
        return instruction_branch(address + isa_sign_extend(isa_bits(word, 23, 5) << 2, 21));
    if (isa_bits(word, 30, 25) == 0x1b) // tbz, tbnz
        return instruction_branch(address + isa_sign_extend(isa_bits(word, 18, 5) << 2, 16));
    if (isa_bits(word, 31, 25) == 0x6b)
        return instruction_of_kind(kind_through_register(word));
    if ((word & 0xffc0001f) == 0x5500001f) // retaasppc, retabsppc
        return instruction_of_kind(INSTRUCTION_RETURN);
    if (isa_bits(word, 31, 24) == 0xd4 || isa_bits(word, 31, 16) == 0) // svc and its kin, udf
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    return instruction_of_kind(INSTRUCTION_PLAIN);
}

static struct instruction decode(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    struct instruction instruction = classify(isa_first_word(bytes), address);
    instruction.length = 4;
    instruction.is_sleep = (isa_first_word(bytes) | 0x20) == 0xd503207f; // wfe, wfi
    return instruction;
}

static const struct register_family registers[] = {
    {"x", 0, 0, 31},
    {"w", 0, 0, 31},
    {"sp", .id = 31},
    {"wsp", .id = 31},
    {"xsp", .id = 31},
    {"fp", .id = 29},
    {"lr", .id = 30},
    {"cpsr", .id = REGISTER_FLAGS},
    {"pstate", .id = REGISTER_FLAGS},
    {"nzcv", .id = REGISTER_FLAGS},
    {"v", REGISTER_VECTOR, 0, 32},
    {"q", REGISTER_VECTOR, 0, 32},
    {"d", REGISTER_VECTOR, 0, 32},
    {"s", REGISTER_VECTOR, 0, 32},
    {"h", REGISTER_VECTOR, 0, 32},
    {"b", REGISTER_VECTOR, 0, 32},
    {"z", REGISTER_VECTOR, 0, 32},
    {"fpsr", .id = REGISTER_CONTROL},
    {"fpcr", .id = REGISTER_CONTROL + 1},
    {"spsr", .id = REGISTER_CONTROL + 2},
    {"elr", .id = REGISTER_CONTROL + 3},
    {"esr", .id = REGISTER_CONTROL + 4},
    {"ttbr0", .id = REGISTER_CONTROL + 6},
    {"other", .id = REGISTER_CONTROL + 5}, // for a trace's writes to any that is not listed
    {"", .id = 0},
};

// Events have only the low half of a vector register, and GDB's own feature wants all of it.
static const struct isa_gdb_row gdb_rows[] = {
    {"org.gnu.gdb.aarch64.core", "x", 0, 31, ISA_GDB_WORD, "int"},
    {NULL, "sp", 31, 1, ISA_GDB_WORD, "data_ptr"},
    {NULL, "pc", ISA_GDB_PC, 1, ISA_GDB_WORD, "code_ptr"},
    {NULL, "cpsr", REGISTER_FLAGS, 1, 4, "uint32"},
    {"tracegloss.float", "d", REGISTER_VECTOR, 32, 8, "ieee_double"},
    {"tracegloss.control", .id = REGISTER_CONTROL},
};

// Mapping symbols, such as "$d" and "$x.12".
static bool is_special_symbol(struct text name)
{
    return name.length >= 2 && name.start[0] == '$' && (name.length == 2 || name.start[2] == '.');
}

// Among the system instructions is "dc zva", which only some traces show as stores.
static enum opcode_class classify_opcode(uint32_t opcode, unsigned word_size)
{
    (void)word_size;
    return isa_bits(opcode, 31, 22) == 0x354 ? OPCODE_UNUSUAL : OPCODE_UNCLASSIFIED;
}

// Each exception level has its own stack pointer.
static bool may_be_banked(uint32_t id, bool with_sp)
{
    (void)with_sp;
    return id == SP;
}

static const struct isa_operands operands = {
    .classify = classify_opcode,
    .only_writes_first = operands_always_write_first,
    .may_be_banked = may_be_banked,
};

static const struct isa_objdump objdump = {
    .programs = {"aarch64-none-elf-objdump", "aarch64-linux-gnu-objdump"},
    .kernel_names = {"a"}, // aarch64, arm64
    .linux_program = "aarch64-linux-gnu-objdump",
    .machine = "aarch64",
};

static const char *const stub_prefixes[] = {"__AArch64ADRPThunk_", "__AArch64AbsLongThunk_", NULL};
static const char *const stub_suffixes[] = {"_veneer", NULL};

const struct isa_info isa_aarch64 = {
    .name = "AArch64",
    .word_size = 8,
    .elf = {.machines = {EM_AARCH64},
            .plt_relocation = R_AARCH64_JUMP_SLOT,
            .plt_layouts = {{".plt", 32, 16}, {".plt", 32, 24}},
            .is_special_symbol = is_special_symbol,
            .stub_prefixes = stub_prefixes,
            .stub_suffixes = stub_suffixes},
    .decode = decode,
    .registers = registers,
    .stack_pointer = SP,
    .argument_count = 8,
    .has_flags = true,
    .has_bank_suffixes = true,
    .operands = &operands,
    .accesses = &aarch64_accesses,
    .gdb = &(const struct isa_gdb){"aarch64", gdb_rows},
    .objdump = &objdump,
};
