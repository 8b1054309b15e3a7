#include "views/gdb/target.h"

#include "analysis/replay/resume.h"
#include "isa/registers.h"

enum {
    REGISTER_PC = REGISTER_FLAGS + 1, // no event has it
    WORD = 0,                         // as a size: the machine's
};

// One register, or a run of them whose names are a stem and a number from 0.
struct row {
    const char *feature; // that begins here, or NULL
    const char *stem;    // NULL in the last row, which stands for the control registers
    uint16_t id;
    uint8_t count, size;
    const char *type;
};

static const struct row riscv[] = {
    {"org.gnu.gdb.riscv.cpu", "x", 0, 32, WORD, "int"},
    {NULL, "pc", REGISTER_PC, 1, WORD, "code_ptr"},
    {"org.gnu.gdb.riscv.fpu", "f", REGISTER_FLOAT, 32, 8, "ieee_double"},
    {"org.gnu.gdb.riscv.csr", .id = REGISTER_CONTROL},
};

// Left to itself GDB takes a single from its double, whose other half may be unknown.
static const struct row arm[] = {
    {"org.gnu.gdb.arm.core", "r", 0, 13, WORD, "uint32"},
    {NULL, "sp", 13, 1, WORD, "data_ptr"},
    {NULL, "lr", 14, 1, WORD, "uint32"},
    {NULL, "pc", REGISTER_PC, 1, WORD, "code_ptr"},
    {NULL, "cpsr", REGISTER_FLAGS, 1, WORD, "uint32"},
    {"org.gnu.gdb.arm.vfp", "d", REGISTER_FLOAT + 32, 32, 8, "ieee_double"},
    {NULL, "s", REGISTER_FLOAT, 32, 4, "ieee_single"},
    {NULL, "fpscr", REGISTER_CONTROL, 1, WORD, "uint32"},
    {"tracegloss.control", .id = REGISTER_CONTROL + 1},
};

static const struct row cortex_m[] = {
    {"org.gnu.gdb.arm.m-profile", "r", 0, 13, WORD, "uint32"},
    {NULL, "sp", 13, 1, WORD, "data_ptr"},
    {NULL, "lr", 14, 1, WORD, "uint32"},
    {NULL, "pc", REGISTER_PC, 1, WORD, "code_ptr"},
    {NULL, "xpsr", REGISTER_FLAGS, 1, WORD, "uint32"},
    {"org.gnu.gdb.arm.vfp", "d", REGISTER_FLOAT + 32, 16, 8, "ieee_double"},
    {NULL, "s", REGISTER_FLOAT, 32, 4, "ieee_single"},
    {NULL, "fpscr", REGISTER_CONTROL, 1, WORD, "uint32"},
    {"tracegloss.control", .id = REGISTER_CONTROL + 1},
};

// Events have only the low half of a vector register, and GDB's own feature wants all of it.
static const struct row aarch64[] = {
    {"org.gnu.gdb.aarch64.core", "x", 0, 31, WORD, "int"},
    {NULL, "sp", 31, 1, WORD, "data_ptr"},
    {NULL, "pc", REGISTER_PC, 1, WORD, "code_ptr"},
    {NULL, "cpsr", REGISTER_FLAGS, 1, 4, "uint32"},
    {"tracegloss.float", "d", REGISTER_VECTOR, 32, 8, "ieee_double"},
    {"tracegloss.control", .id = REGISTER_CONTROL},
};

static const struct row *rows_of(const struct machine *machine)
{
    if (machine->isa == ISA_ARM)
        return machine->is_m_profile ? cortex_m : arm;
    return machine->isa == ISA_AARCH64 ? aarch64 : riscv;
}

static void describe_row(struct buffer *out, const struct machine *machine, const struct row *row)
{
    unsigned bits = 8 * (row->size == WORD ? machine->word_size : row->size);
    for (unsigned i = 0; i < row->count; i++) {
        buffer_printf(out, "<reg name='%s", row->stem);
        if (row->count > 1)
            buffer_add_decimal(out, i);
        buffer_printf(out, "' bitsize='%u' type='%s'/>", bits, row->type);
    }
    for (size_t i = 0; !row->stem && i < machine->control_registers.count; i++) {
        if (machine->control_registers.items[i] < row->id)
            continue;
        buffer_add(out, "<reg name='");
        register_add_name(out, machine->isa, machine->control_registers.items[i]);
        buffer_printf(out, "' bitsize='%u'/>", bits);
    }
}

void gdb_add_description(struct buffer *out, const struct machine *machine)
{
    static const char *const architectures[] = {
        [ISA_RISCV32] = "riscv:rv32",
        [ISA_RISCV64] = "riscv:rv64",
        [ISA_ARM] = "arm",
        [ISA_AARCH64] = "aarch64",
    };
    // For Linux, GDB would step by guessing the next PC, which needs registers and misses traps.
    buffer_printf(out, "<target><architecture>%s</architecture><osabi>none</osabi>",
                  architectures[machine->isa]);
    const struct row *first = rows_of(machine), *row = first;
    do {
        if (row->feature)
            buffer_printf(out, "%s<feature name='%s'>", row == first ? "" : "</feature>",
                          row->feature);
        describe_row(out, machine, row);
    } while (row++->stem);
    buffer_add(out, "</feature></target>");
}

void gdb_add_hex(struct buffer *out, struct text bytes)
{
    for (size_t i = 0; i < bytes.length; i++) {
        buffer_add_hex(out, (uint8_t)bytes.start[i] >> 4);
        buffer_add_hex(out, bytes.start[i] & 0xf);
    }
}

static void add_register(struct buffer *out, struct machine *machine, uint32_t hart, uint32_t id,
                         size_t size)
{
    size = size == WORD ? machine->word_size : size;
    uint64_t value;
    if (id == REGISTER_PC) {
        value = machine_next_step(machine, hart).pc;
    } else if (!machine_register(machine, hart, id, &value)) {
        buffer_add_repeated(out, 'x', 2 * size);
        return;
    }
    value = machine->big_endian ? htobe64(value << 8 * (sizeof value - size)) : htole64(value);
    gdb_add_hex(out, (struct text){(const char *)&value, size});
}

void gdb_add_registers(struct buffer *out, struct machine *machine, uint32_t hart)
{
    const struct row *row = rows_of(machine);
    for (; row->stem; row++) {
        for (uint32_t i = 0; i < row->count; i++)
            add_register(out, machine, hart, row->id + i, row->size);
    }
    for (size_t i = 0; i < machine->control_registers.count; i++) {
        if (machine->control_registers.items[i] >= row->id)
            add_register(out, machine, hart, machine->control_registers.items[i], WORD);
    }
}
