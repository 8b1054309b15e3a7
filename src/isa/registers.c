#include "isa/registers.h"

enum {
    MAX_STEM = 16
};

// One register, or a run of them whose names are a stem and a number. In each table the name to
// show comes before its aliases, and a row with no stem is the last.
struct family {
    char stem[MAX_STEM]; // padded with NULs, so that it compares as two words
    uint16_t id;
    uint8_t first, count; // the numbers; a count of 0 if the stem is the whole name
};

static const struct family riscv[] = {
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

// The single and double registers overlap, so their numbers cannot stand for the same bits.
static const struct family arm[] = {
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
    {"", .id = 0},
};

static const struct family aarch64[] = {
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
    {"", .id = 0},
};

// x86-64's table is this one; that of x86 is its part from X86_FIRST_ROW on.
enum {
    X86_FIRST_ROW = 9
};

static const struct family x86_64[] = {
    {"rax", .id = 0},
    {"rcx", .id = 1},
    {"rdx", .id = 2},
    {"rbx", .id = 3},
    {"rsp", .id = 4},
    {"rbp", .id = 5},
    {"rsi", .id = 6},
    {"rdi", .id = 7},
    {"r", 8, 8, 8},
    {"eax", .id = 0},
    {"ecx", .id = 1},
    {"edx", .id = 2},
    {"ebx", .id = 3},
    {"esp", .id = 4},
    {"ebp", .id = 5},
    {"esi", .id = 6},
    {"edi", .id = 7},
    {"eflags", .id = REGISTER_FLAGS},
    {"rflags", .id = REGISTER_FLAGS},
    {"efl", .id = REGISTER_FLAGS},
    {"rfl", .id = REGISTER_FLAGS},
    {"st", REGISTER_FLOAT, 0, 8},
    {"xmm", REGISTER_VECTOR, 0, 32},
    {"ymm", REGISTER_VECTOR, 0, 32},
    {"zmm", REGISTER_VECTOR, 0, 32},
    {"cr", REGISTER_CONTROL, 0, 9},
    {"es", .id = REGISTER_CONTROL + 16},
    {"cs", .id = REGISTER_CONTROL + 17},
    {"ss", .id = REGISTER_CONTROL + 18},
    {"ds", .id = REGISTER_CONTROL + 19},
    {"fs", .id = REGISTER_CONTROL + 20},
    {"gs", .id = REGISTER_CONTROL + 21},
    {"", .id = 0},
};

static const struct family unknown[] = {
    {"sp", .id = 0xff},
    {"", .id = 0},
};

static const struct family *const tables[] = {
    [ISA_UNKNOWN] = unknown, [ISA_RISCV32] = riscv,   [ISA_RISCV64] = riscv,
    [ISA_ARM] = arm,         [ISA_AARCH64] = aarch64, [ISA_X86] = x86_64 + X86_FIRST_ROW,
    [ISA_X86_64] = x86_64,
};

// `number` is NULL to look for a whole name.
static bool find(const struct family *family, const char stem[MAX_STEM], const uint64_t *number,
                 uint32_t *id)
{
    for (; family->stem[0]; family++) {
        if (memcmp(family->stem, stem, MAX_STEM) != 0)
            continue;
        uint64_t index = number ? *number - family->first : 0;
        if (number ? index < family->count : family->count == 0) {
            *id = family->id + (uint32_t)index;
            return true;
        }
    }
    return false;
}

bool register_named(enum isa isa, struct text name, uint32_t *id)
{
    bool has_banks = isa == ISA_ARM || isa == ISA_AARCH64;
    char whole[MAX_STEM] = {0}, stem[MAX_STEM] = {0};
    size_t length = 0, stem_length = 0;
    for (; length < name.length && !(has_banks && name.start[length] == '_'); length++) {
        char c = name.start[length];
        if (length == MAX_STEM || c == '\0')
            return false;
        whole[length] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
        if (stem_length == length && !is_digit(c))
            stem[stem_length++] = whole[length];
    }

    struct text digits = {name.start + stem_length, length - stem_length};
    uint64_t number;
    if (text_take_decimal(&digits, &number) && digits.length == 0 &&
        find(tables[isa], stem, &number, id))
        return true;
    return find(tables[isa], whole, NULL, id);
}

static void add_bank_and_number(struct buffer *buffer, uint32_t id)
{
    static const struct {
        const char *stem;
        uint32_t first_id;
    } banks[] = {
        {"csr", REGISTER_CONTROL}, {"flags", REGISTER_FLAGS}, {"v", REGISTER_VECTOR},
        {"f", REGISTER_FLOAT},     {"r", REGISTER_INTEGER},
    };
    size_t bank = 0;
    while (id < banks[bank].first_id)
        bank++;
    buffer_add(buffer, banks[bank].stem);
    buffer_add_decimal(buffer, id - banks[bank].first_id);
}

void register_add_name(struct buffer *buffer, enum isa isa, uint32_t id)
{
    for (const struct family *family = tables[isa]; family->stem[0]; family++) {
        uint32_t index = id - family->id;
        if (index == 0 || index < family->count) {
            buffer_add(buffer, family->stem);
            if (family->count > 0)
                buffer_add_decimal(buffer, family->first + index);
            return;
        }
    }
    add_bank_and_number(buffer, id);
}
