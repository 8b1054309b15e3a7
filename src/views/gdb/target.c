#include "views/gdb/target.h"

#include "isa/registers.h"
#include "isa/tools.h"

enum {
    LONGEST_NAME = 256
};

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

// GDB knows these by name, but LLDB must be told. DWARF numbers the integer registers as we do.
static void describe_role(struct buffer *out, const struct machine *machine, uint32_t id)
{
    if (id < REGISTER_FLOAT)
        buffer_printf(out, " dwarf_regnum='%u' ehframe_regnum='%u'", id, id);
    static const struct {
        const char *name, *role;
    } roles[] = {{"sp", "sp"}, {"ra", "ra"}, {"lr", "ra"}, {"fp", "fp"}};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        uint32_t named;
        if (register_named(machine->isa, text_of(roles[i].name), &named) && named == id)
            buffer_printf(out, " generic='%s'", roles[i].role);
    }
    if (id == ISA_GDB_PC)
        buffer_add(out, " generic='pc'");
}

static void describe_row(struct buffer *out, const struct machine *machine,
                         const struct isa_gdb_row *row)
{
    unsigned bits = 8 * (row->size == ISA_GDB_WORD ? machine->word_size : row->size);
    for (unsigned i = 0; i < row->count; i++) {
        buffer_printf(out, "<reg name='%s", row->stem);
        if (row->count > 1)
            buffer_add_decimal(out, i);
        buffer_printf(out, "' bitsize='%u' type='%s'", bits, row->type);
        describe_role(out, machine, row->id + i);
        buffer_add(out, "/>");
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

void gdb_add_thread_name(struct buffer *out, struct machine *machine, size_t thread)
{
    struct thread_place place = machine_thread_place(machine, thread);
    if (machine->has_tasks) {
        const char *name = machine->threads.items[thread].name;
        buffer_add_untrusted(out, (struct text){name, strnlen(name, LONGEST_NAME)});
        buffer_add(out, place.is_running ? ", on " : "");
    }
    if (place.is_running)
        buffer_printf(out, "hart %u", place.hart);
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

// Adds those with the numbers from `first` to `last`.
static void add_registers(struct buffer *out, struct machine *machine, size_t thread,
                          uint64_t first, uint64_t last)
{
    struct thread_place place = machine_thread_place(machine, thread);
    uint64_t position = machine->position, number = 0;
    machine->position = place.position;
    const struct isa_gdb_row *row = rows_of(machine);
    for (; row->stem; row++) {
        for (uint32_t i = 0; i < row->count; i++) {
            if (number++ - first <= last - first)
                add_register(out, machine, place.hart, row->id + i, row->size);
        }
    }
    for (size_t i = 0; i < machine->control_registers.count; i++) {
        uint32_t id = machine->control_registers.items[i];
        if (id >= row->id && number++ - first <= last - first)
            add_register(out, machine, place.hart, id, ISA_GDB_WORD);
    }
    machine->position = position;
}

void gdb_add_registers(struct buffer *out, struct machine *machine, size_t thread)
{
    add_registers(out, machine, thread, 0, UINT64_MAX);
}

bool gdb_add_register(struct buffer *out, struct machine *machine, size_t thread, uint64_t number)
{
    size_t length = out->length;
    add_registers(out, machine, thread, number, number);
    return out->length > length;
}
