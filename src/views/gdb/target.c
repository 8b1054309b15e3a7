#include "views/gdb/target.h"

#include "analysis/replay/resume.h"
#include "isa/registers.h"
#include "isa/tools.h"

static const struct isa_gdb_row *rows_of(const struct machine *machine)
{
    const struct isa_gdb *gdb = isa_info(machine->isa)->gdb;
    if (!gdb->rows_for || machine->files.count == 0)
        return gdb->rows;
    const struct elf *elf = machine->files.items;
    const struct elf_section *attributes = elf_section_of_type(elf, gdb->attributes_type);
    const struct isa_gdb_row *rows =
        attributes ? gdb->rows_for(elf_cursor(elf, attributes->contents)) : NULL;
    return rows ? rows : gdb->rows;
}

static void describe_row(struct buffer *out, const struct machine *machine,
                         const struct isa_gdb_row *row)
{
    unsigned bits = 8 * (row->size == ISA_GDB_WORD ? machine->word_size : row->size);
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
    // For Linux, GDB would step by guessing the next PC, which needs registers and misses traps.
    buffer_printf(out, "<target><architecture>%s</architecture><osabi>none</osabi>",
                  isa_info(machine->isa)->gdb->architecture);
    const struct isa_gdb_row *first = rows_of(machine), *row = first;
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
    size = size == ISA_GDB_WORD ? machine->word_size : size;
    uint64_t value;
    if (id == ISA_GDB_PC) {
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
    const struct isa_gdb_row *row = rows_of(machine);
    for (; row->stem; row++) {
        for (uint32_t i = 0; i < row->count; i++)
            add_register(out, machine, hart, row->id + i, row->size);
    }
    for (size_t i = 0; i < machine->control_registers.count; i++) {
        if (machine->control_registers.items[i] >= row->id)
            add_register(out, machine, hart, machine->control_registers.items[i], ISA_GDB_WORD);
    }
}
