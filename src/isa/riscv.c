// RISC-V. Calls and returns are told by the manual's hints: x1 and x5 are link registers.
#include "isa/backend.h"
#include "isa/riscv_opcode.h"

static bool is_link(unsigned number)
{
    return number == 1 || number == 5;
}

static struct instruction through_register(unsigned destination, unsigned source)
{
    if (is_link(destination))
        return (struct instruction){.kind = INSTRUCTION_CALL,
                                    .may_return = is_link(source) && source != destination};
    return instruction_of_kind(destination == 0 && is_link(source) ? INSTRUCTION_RETURN
                                                                   : INSTRUCTION_JUMP);
}

static struct instruction offloadable(bool is_offloadable)
{
    return (struct instruction){.kind = INSTRUCTION_PLAIN, .is_offloadable = is_offloadable};
}

// Zcmp and Zcmt have the encodings of c.fsdsp.
static struct instruction decode_code_size_extension(uint32_t half, bool is_64_bit)
{
    struct instruction instruction;
    unsigned list = isa_bits(half, 7, 4);
    if ((isa_bits(half, 12, 8) == 0x1c || isa_bits(half, 12, 8) == 0x1e) &&
        list >= 4) { // cm.popret[z]
        unsigned saved = (list == 15 ? 13 : list - 3) * (is_64_bit ? 8 : 4);
        instruction =
            instruction_popping_return((saved + 15) / 16 * 16 + isa_bits(half, 3, 2) * 16);
    } else if (isa_bits(half, 12, 10) == 0) { // cm.jt, cm.jalt
        instruction =
            instruction_of_kind(isa_bits(half, 9, 2) < 32 ? INSTRUCTION_JUMP : INSTRUCTION_CALL);
    } else {
        return offloadable(true);
    }
    instruction.may_be_plain = instruction.is_offloadable = true;
    return instruction;
}

static uint64_t compressed_jump_offset(uint32_t half)
{
    return isa_sign_extend(isa_bits(half, 12, 12) << 11 | isa_bits(half, 11, 11) << 4 |
                               isa_bits(half, 10, 9) << 8 | isa_bits(half, 8, 8) << 10 |
                               isa_bits(half, 7, 7) << 6 | isa_bits(half, 6, 6) << 7 |
                               isa_bits(half, 5, 3) << 1 | isa_bits(half, 2, 2) << 5,
                           12);
}

static uint64_t compressed_branch_offset(uint32_t half)
{
    return isa_sign_extend(isa_bits(half, 12, 12) << 8 | isa_bits(half, 11, 10) << 3 |
                               isa_bits(half, 6, 5) << 6 | isa_bits(half, 4, 3) << 1 |
                               isa_bits(half, 2, 2) << 5,
                           9);
}

static struct instruction decode_compressed(uint32_t half, uint64_t address, bool is_64_bit)
{
    unsigned quadrant = isa_bits(half, 1, 0), function = isa_bits(half, 15, 13);
    if (half == 0 || half == 0x9002) // c.unimp, c.ebreak
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    if (quadrant == 1) {
        if (function == 5 || (function == 1 && !is_64_bit))
            return instruction_direct(function == 5 ? INSTRUCTION_JUMP : INSTRUCTION_CALL,
                                      address + compressed_jump_offset(half));
        return function >= 6 ? instruction_branch(address + compressed_branch_offset(half))
                             : instruction_of_kind(INSTRUCTION_PLAIN);
    }
    if (quadrant == 2 && function == 4 && isa_bits(half, 6, 2) == 0 && isa_bits(half, 11, 7) != 0)
        return through_register(isa_bits(half, 12, 12), isa_bits(half, 11, 7));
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
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    case 0x00200073: // uret
    case 0x10200073: // sret
    case 0x30200073: // mret
    case 0x70200073: // mnret
    case 0x7b200073: // dret
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    case 0x10500073: // wfi
        return (struct instruction){INSTRUCTION_PLAIN, .is_sleep = true};
    default: // fflags, frm and fcsr are in the floating-point unit
        return offloadable(isa_bits(word, 14, 12) != 0 && isa_bits(word, 31, 20) <= 3);
    }
}

static struct instruction decode_branch(uint32_t word, uint64_t address)
{
    return instruction_branch(
        address + isa_sign_extend(isa_bits(word, 31, 31) << 12 | isa_bits(word, 30, 25) << 5 |
                                      isa_bits(word, 11, 8) << 1 | isa_bits(word, 7, 7) << 11,
                                  13));
}

// CORE-V's cv.beqimm and cv.bneimm. Other vendors have ordinary instructions there.
static struct instruction decode_custom_0(uint32_t word, uint64_t address)
{
    if (isa_bits(word, 14, 12) < 6)
        return offloadable(true);
    struct instruction branch = decode_branch(word, address);
    branch.may_be_plain = branch.is_offloadable = true;
    return branch;
}

static struct instruction decode_full(uint32_t word, uint64_t address)
{
    switch (isa_bits(word, 6, 0)) {
    case 0x0b:
        return decode_custom_0(word, address);
    case 0x63:
        return decode_branch(word, address);
    case 0x67:
        return through_register(isa_bits(word, 11, 7), isa_bits(word, 19, 15));
    case 0x6f:
        return instruction_direct(
            is_link(isa_bits(word, 11, 7)) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
            address + isa_sign_extend(isa_bits(word, 31, 31) << 20 | isa_bits(word, 30, 21) << 1 |
                                          isa_bits(word, 20, 20) << 11 |
                                          isa_bits(word, 19, 12) << 12,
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
        return instruction_of_kind(INSTRUCTION_PLAIN);
    default: // floating point, vector and custom
        return offloadable(true);
    }
}

static struct instruction decode(uint32_t word, uint64_t address, bool is_64_bit)
{
    bool is_compressed = isa_bits(word, 1, 0) != 3;
    struct instruction instruction =
        is_compressed ? decode_compressed(isa_bits(word, 15, 0), address, is_64_bit)
                      : decode_full(word, address);
    instruction.length = is_compressed ? 2 : 4;
    return instruction;
}

static struct instruction decode_32(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    return decode(isa_first_word(bytes), address, false);
}

static struct instruction decode_64(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    return decode(isa_first_word(bytes), address, true);
}

static const struct register_family registers[] = {
    {"a", 10, 0, 8},
    {"s", 8, 0, 2},
    {"s", 18, 2, 10},
    {"t", 5, 0, 3},
    {"t", 28, 3, 4},
    {"sp", .id = 2},
    {"ra", .id = 1},
    {"zero", .id = 0},
    {"gp", .id = 3},
    {"tp", .id = 4},
    {"x", 0, 0, 32},
    {"fp", .id = 8},
    {"ft", REGISTER_FLOAT, 0, 8},
    {"ft", REGISTER_FLOAT + 28, 8, 4},
    {"fs", REGISTER_FLOAT + 8, 0, 2},
    {"fs", REGISTER_FLOAT + 18, 2, 10},
    {"fa", REGISTER_FLOAT + 10, 0, 8},
    {"f", REGISTER_FLOAT, 0, 32},
    {"v", REGISTER_VECTOR, 0, 32},
    {"cap", RISCV_CAPABILITY, 0, 32},
    {"fflags", .id = REGISTER_CONTROL + 0x001},
    {"frm", .id = REGISTER_CONTROL + 0x002},
    {"fcsr", .id = REGISTER_CONTROL + 0x003},
    {"vstart", .id = REGISTER_CONTROL + 0x008},
    {"vxsat", .id = REGISTER_CONTROL + 0x009},
    {"vxrm", .id = REGISTER_CONTROL + 0x00a},
    {"vcsr", .id = REGISTER_CONTROL + 0x00f},
    {"sstatus", .id = REGISTER_CONTROL + 0x100},
    {"sie", .id = REGISTER_CONTROL + 0x104},
    {"stvec", .id = REGISTER_CONTROL + 0x105},
    {"scounteren", .id = REGISTER_CONTROL + 0x106},
    {"senvcfg", .id = REGISTER_CONTROL + 0x10a},
    {"sscratch", .id = REGISTER_CONTROL + 0x140},
    {"sepc", .id = REGISTER_CONTROL + 0x141},
    {"scause", .id = REGISTER_CONTROL + 0x142},
    {"stval", .id = REGISTER_CONTROL + 0x143},
    {"sip", .id = REGISTER_CONTROL + 0x144},
    {"satp", .id = REGISTER_CONTROL + 0x180},
    {"mstatus", .id = REGISTER_CONTROL + 0x300},
    {"misa", .id = REGISTER_CONTROL + 0x301},
    {"medeleg", .id = REGISTER_CONTROL + 0x302},
    {"mideleg", .id = REGISTER_CONTROL + 0x303},
    {"mie", .id = REGISTER_CONTROL + 0x304},
    {"mtvec", .id = REGISTER_CONTROL + 0x305},
    {"mcounteren", .id = REGISTER_CONTROL + 0x306},
    {"menvcfg", .id = REGISTER_CONTROL + 0x30a},
    {"mstatush", .id = REGISTER_CONTROL + 0x310},
    {"mcountinhibit", .id = REGISTER_CONTROL + 0x320},
    {"mhpmevent", REGISTER_CONTROL + 0x323, 3, 29},
    {"mscratch", .id = REGISTER_CONTROL + 0x340},
    {"mepc", .id = REGISTER_CONTROL + 0x341},
    {"mcause", .id = REGISTER_CONTROL + 0x342},
    {"mtval", .id = REGISTER_CONTROL + 0x343},
    {"mip", .id = REGISTER_CONTROL + 0x344},
    {"mtinst", .id = REGISTER_CONTROL + 0x34a},
    {"mtval2", .id = REGISTER_CONTROL + 0x34b},
    {"pmpcfg", REGISTER_CONTROL + 0x3a0, 0, 16},
    {"pmpaddr", REGISTER_CONTROL + 0x3b0, 0, 64},
    {"tselect", .id = REGISTER_CONTROL + 0x7a0},
    {"tdata", REGISTER_CONTROL + 0x7a1, 1, 3},
    {"tcontrol", .id = REGISTER_CONTROL + 0x7a5},
    {"dcsr", .id = REGISTER_CONTROL + 0x7b0},
    {"dpc", .id = REGISTER_CONTROL + 0x7b1},
    {"dscratch", REGISTER_CONTROL + 0x7b2, 0, 2},
    {"mcycle", .id = REGISTER_CONTROL + 0xb00},
    {"minstret", .id = REGISTER_CONTROL + 0xb02},
    {"mhpmcounter", REGISTER_CONTROL + 0xb03, 3, 29},
    {"mcycleh", .id = REGISTER_CONTROL + 0xb80},
    {"minstreth", .id = REGISTER_CONTROL + 0xb82},
    {"cycle", .id = REGISTER_CONTROL + 0xc00},
    {"time", .id = REGISTER_CONTROL + 0xc01},
    {"instret", .id = REGISTER_CONTROL + 0xc02},
    {"hpmcounter", REGISTER_CONTROL + 0xc03, 3, 29},
    {"vl", .id = REGISTER_CONTROL + 0xc20},
    {"vtype", .id = REGISTER_CONTROL + 0xc21},
    {"vlenb", .id = REGISTER_CONTROL + 0xc22},
    {"cycleh", .id = REGISTER_CONTROL + 0xc80},
    {"timeh", .id = REGISTER_CONTROL + 0xc81},
    {"instreth", .id = REGISTER_CONTROL + 0xc82},
    {"mvendorid", .id = REGISTER_CONTROL + 0xf11},
    {"marchid", .id = REGISTER_CONTROL + 0xf12},
    {"mimpid", .id = REGISTER_CONTROL + 0xf13},
    {"mhartid", .id = REGISTER_CONTROL + 0xf14},
    {"", .id = 0},
};

static const struct isa_gdb_row gdb_rows[] = {
    {"org.gnu.gdb.riscv.cpu", "x", 0, 32, ISA_GDB_WORD, "int"},
    {NULL, "pc", ISA_GDB_PC, 1, ISA_GDB_WORD, "code_ptr"},
    {"org.gnu.gdb.riscv.fpu", "f", REGISTER_FLOAT, 32, 8, "ieee_double"},
    {"org.gnu.gdb.riscv.csr", .id = REGISTER_CONTROL},
};

// Mapping symbols, and the labels that assemblers keep for linker relaxation.
static bool is_special_symbol(struct text name)
{
    return name.length == 0 || text_starts_with(name, ".L") || text_is(name, "$d") ||
           text_is(name, "$x") || text_starts_with(name, "$xrv");
}

static const struct isa_objdump objdump_32 = {
    .programs = {"riscv32-unknown-elf-objdump", "riscv64-unknown-elf-objdump",
                 "riscv64-linux-gnu-objdump"},
};

static const struct isa_objdump objdump_64 = {
    .programs = {"riscv64-unknown-elf-objdump", "riscv64-linux-gnu-objdump"},
    .kernel_names = {"riscv64"},
    .linux_program = "riscv64-linux-gnu-objdump",
    .machine = "riscv:rv64",
};

static const char *const stub_prefixes[] = {"__riscv_save_", "__riscv_restore_", NULL};

// What RV32 and RV64 share.
#define COMMON_ELF                                                                                 \
    .machines = {EM_RISCV}, .plt_relocation = R_RISCV_JUMP_SLOT,                                   \
    .plt_layouts = {{".plt", 32, 16}}, .is_special_symbol = is_special_symbol,                     \
    .stub_prefixes = stub_prefixes
#define COMMON                                                                                     \
    .may_offload = true, .has_standard_trap_causes = true, .registers = registers,                 \
    .stack_pointer = RISCV_SP, .first_argument = 10, .argument_count = 8,                          \
    .has_zero_register = true, .operands = &riscv_operands

const struct isa_info isa_riscv32 = {
    .name = "RV32",
    .word_size = 4,
    .elf = {COMMON_ELF, .word_size = 4},
    .decode = decode_32,
    .gdb = &(const struct isa_gdb){"riscv:rv32", gdb_rows},
    .objdump = &objdump_32,
    COMMON,
};

const struct isa_info isa_riscv64 = {
    .name = "RV64",
    .word_size = 8,
    .elf = {COMMON_ELF, .word_size = 8},
    .narrow_sibling = ISA_RISCV32,
    .decode = decode_64,
    .gdb = &(const struct isa_gdb){"riscv:rv64", gdb_rows},
    .objdump = &objdump_64,
    COMMON,
};
