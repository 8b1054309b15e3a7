// Whisper's --csvlog, which has a row for each instruction:
//
//     pc, inst, modified regs, source operands, memory, inst info, privilege, trap, disassembly
//     80000262,ce06,,x1;x2;i1c,8001fffc=8000009c,s,m,,c.swsp   x1; 0x1c
//
// Tenstorrent's adds the hart, and with --traceptw two columns of page-table walks. An address may
// be followed by ":PHYSICAL". In a file that a spreadsheet has saved, the heading tells the
// separator and the order of the columns.
#include "formats/each_line.h"
#include "formats/list_table.h"
#include "formats/riscv/joining.h"
#include "formats/riscv/operands.h"

enum column {
    PC,
    OPCODE,
    CHANGES,
    SOURCES,
    MEMORY,
    KIND,
    PRIVILEGE,
    TRAP,
    ASSEMBLY,
    HART,
    COLUMN_COUNT,
};

enum {
    SCAUSE = REGISTER_CONTROL + 0x142,
    VSCAUSE = REGISTER_CONTROL + 0x242,
};

static const char *const headings[COLUMN_COUNT] = {
    "pc",        "inst",      "modified regs", "source operands", "memory",
    "inst info", "privilege", "trap",          "disassembly",     "hartid",
};

struct layout {
    char separator;
    bool has_heading;
    bool is_rearranged;           // so it is not split as Whisper's own
    size_t width;                 // of the heading
    uint8_t places[COLUMN_COUNT]; // or NO_COLUMN
};

struct row {
    struct text cells[COLUMN_COUNT];
    size_t count;
    uint64_t pc, opcode;
    char privilege;
};

// Sixteen bytes at a time, which the padding of a block allows.
static inline void split_cells(struct text line, struct row *row)
{
    const char *start = line.start, *end = text_end(line);
    row->count = 0;
    for (const char *at = start; at < end; at += sizeof(byte_vector)) {
        word_vector commas = (word_vector)(vector_load(at) == ',');
        for (size_t half = 0; half < 2; half++) {
            for (uint64_t bits = le64toh(commas[half]) & EVERY_BYTE(1); bits; bits &= bits - 1) {
                const char *comma = at + 8 * half + __builtin_ctzll(bits) / 8;
                if (comma >= end || row->count == COLUMN_COUNT)
                    break;
                row->cells[row->count++] = text_between(start, comma);
                start = comma + 1;
            }
        }
    }
    if (row->count < COLUMN_COUNT)
        row->cells[row->count++] = text_between(start, end);
}

static inline bool take_address(struct text *cell, uint64_t *address)
{
    return text_take_hex(cell, address) &&
           (!text_take(cell, ":") || text_take_hex(cell, &(uint64_t){0}));
}

static inline bool read_cells(struct row *row)
{
    struct text pc = row->cells[PC];
    row->privilege = riscv_privilege_named(row->cells[PRIVILEGE]);
    return (field_hex(pc, &row->pc) || (take_address(&pc, &row->pc) && pc.length == 0)) &&
           row->cells[OPCODE].length <= 8 && field_hex(row->cells[OPCODE], &row->opcode) &&
           row->privilege && row->cells[KIND].length <= 2;
}

// For a file that another program has saved, with blanks or quotes around the cells.
__attribute__((noinline)) static bool read_padded_cells(struct row *row)
{
    for (struct text *cell = row->cells; cell < row->cells + row->count; cell++) {
        *cell = text_trim(*cell);
        if (text_take(cell, "\"") && text_ends_with(*cell, "\""))
            cell->length--;
    }
    return read_cells(row);
}

// A row with more cells than the heading has separators that are not quoted, so it may be shifted.
__attribute__((noinline)) static bool read_rearranged_row(const struct layout *layout,
                                                          struct text line, struct row *row)
{
    struct table_row saved;
    table_row_split(&saved, line, layout->separator);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        row->cells[i] = saved.cells[layout->places[i]];
    row->count = COLUMN_COUNT;
    size_t separators = 0;
    for (size_t i = 0; i < line.length; i++)
        separators += line.start[i] == layout->separator;
    return saved.count <= layout->width && separators + 1 >= layout->width && read_cells(row);
}

static inline bool read_row(const struct layout *layout, struct text line, struct row *row)
{
    if (layout->is_rearranged)
        return read_rearranged_row(layout, line, row);
    split_cells(line, row);
    return row->count >= HART && (read_cells(row) || read_padded_cells(row));
}

static inline bool read_hart(const struct row *row, uint64_t *hart)
{
    return row->count > HART && field_decimal(text_trim(row->cells[HART]), hart) &&
           *hart <= UINT32_MAX;
}

// "x5=1f", with --abinames "t0=1f", or "c773=1f" in decimal. Besides registers there are "pc", the
// target of a jump, and "ff", the floating-point flags that were raised; for those, `id` is x0.
static inline bool take_change(struct text *changes, uint32_t *id, struct text *digits)
{
    struct text name;
    uint64_t number;
    text_take_until(changes, ';', digits);
    if (!text_take_until(digits, '=', &name) || digits->length == 0)
        return false;
    *id = RISCV_ZERO;
    if (name.length > 1 && (name.start[0] | 0x20) == 'c' && is_digit(name.start[1])) {
        if (!field_decimal(text_after(name, 1), &number) || number >= 4096)
            return false;
        *id = REGISTER_CONTROL + (uint32_t)number;
        return true;
    }
    return text_is(name, "pc") || text_is(name, "ff") || riscv_register_named(name, id);
}

// `result` gets the value of the instruction's destination.
static bool add_changes(const struct reader *reader, struct batch *batch, struct text changes,
                        unsigned destination, struct text *result)
{
    while (changes.length > 0) {
        uint32_t id;
        struct text digits;
        size_t count = batch->events.count;
        if (!take_change(&changes, &id, &digits) ||
            !joining_add_register(reader, batch, EVENT_REGISTER_WRITE, id, digits))
            return false;
        if (id == destination && id != RISCV_ZERO)
            *result = digits;
        // Leading zeros are left out, so the digits do not tell a float's width.
        if (id - REGISTER_FLOAT < 32 && batch->events.count > count)
            batch->events.items[count].size = digits.length > 8 ? 8 : 0;
    }
    return true;
}

// Each item is "ADDRESS" or "ADDRESS=VALUE". A vector's element that is masked off has an 'm'.
static bool add_accesses(const struct reader *reader, struct batch *batch, struct text items,
                         const struct riscv_access *access, struct text result)
{
    if (access->is_multiple || access->is_pair)
        result.length = 0;
    for (struct text item; text_take_until(&items, ';', &item);) {
        uint64_t address;
        if (!take_address(&item, &address))
            return false;
        bool is_masked = text_take(&item, "m"), stores = text_take(&item, "=");
        if (stores != (item.length > 0) ||
            (!stores && access->stores && !access->loads && !access->is_conditional))
            return false;
        if (is_masked)
            continue;
        size_t size = access->size || access->is_multiple ? access->size
                                                          : riscv_register_size(reader); // cbo.zero
        if ((access->loads &&
             !joining_add_access(reader, batch, EVENT_LOAD, size, address, result)) ||
            (stores && !joining_add_access(reader, batch, EVENT_STORE, size, address, item)))
            return false;
    }
    return true;
}

// VeeR-ISS shows mcause even for a trap that went to supervisor mode.
static bool read_trap(const struct row *row, struct event *trap)
{
    struct text cause = row->cells[TRAP], changes = row->cells[CHANGES], digits;
    uint64_t mcause;
    for (uint32_t id; changes.length > 0 && take_change(&changes, &id, &digits);)
        cause = id == SCAUSE || id == VSCAUSE ? digits : cause;
    if (!field_hex(cause, &mcause))
        return false;
    *trap = joining_trap_of(mcause);
    return true;
}

// False if the line is no heading with this separator. Only a heading changes the layout.
static bool read_heading(struct text line, char separator, struct layout *layout)
{
    struct table_row row;
    table_row_split(&row, line, separator);
    struct layout found = {separator, true, separator != ',', row.count};
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        uint8_t place = 0;
        while (place < row.count && !text_is_ignoring_case(row.cells[place], headings[i]))
            place++;
        found.places[i] = place < row.count ? place : NO_COLUMN;
        found.is_rearranged |= found.places[i] != i && (i != HART || place < row.count);
    }
    if (found.places[CHANGES] == NO_COLUMN && found.places[SOURCES] == NO_COLUMN)
        return false;
    *layout = found;
    return true;
}

static struct layout layout_of(const struct line_index *head)
{
    struct layout layout = {','};
    for (size_t i = 0; i < head->ends.count && i < LIST_MAX_TITLES; i++) {
        for (const char *separator = ",;\t"; *separator; separator++) {
            if (read_heading(line_index_get(head, i), *separator, &layout))
                return layout;
        }
    }
    return layout;
}

// An empty row, a spreadsheet's "sep=", or a heading of the file's own layout.
static bool is_remark(const struct layout *layout, struct text line)
{
    struct layout other;
    if (read_heading(line, layout->separator, &other))
        return layout->has_heading ? memcmp(other.places, layout->places, COLUMN_COUNT) == 0
                                   : !other.is_rearranged;
    struct table_row row;
    table_row_split(&row, line, layout->separator);
    return row.count == 0 || (text_take(&line, "sep=") && text_trim(line).length <= 1);
}

static inline bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    const struct layout *layout = joining_own(reader);
    struct row row;
    if (!read_row(layout, line, &row)) {
        riscv_add_remark(reader, batch, line);
        return is_remark(layout, line);
    }
    // A cut may have taken digits of the last cell.
    uint64_t hart = 0;
    bool has_harts = !reader->habits.misplaces_last_instruction;
    bool ends_in_text =
        layout->is_rearranged ? layout->places[ASSEMBLY] + 1U == layout->width : !has_harts;
    if ((!ends_in_text && batch_line_is_cut(batch, line)) || (has_harts && !read_hart(&row, &hart)))
        return false;
    struct event *added =
        joining_add_instruction(reader, batch, line, row.pc, row.opcode, row.cells[ASSEMBLY]);
    added->hart = (uint32_t)hart;
    added->privilege = row.privilege;
    uint32_t opcode = added->opcode;
    bool has_trapped = row.cells[TRAP].length > 0;
    if (has_trapped) {
        struct event trap;
        if (!read_trap(&row, &trap))
            return false;
        added->scratch_mark = joining_trap_is_between(&trap) ? JOINING_DID_NOT_RUN : 0;
        batch_add(batch, trap);
    } else if (!riscv_needs_effects(reader, opcode)) {
        return true;
    }
    struct riscv_operands operands;
    struct text result = {0};
    riscv_operands_start(&operands, reader, opcode);
    if (operands.access.is_shared)
        riscv_operands_choose(&operands, reader, opcode, riscv_meaning_in(row.cells[ASSEMBLY]));
    return add_changes(reader, batch, row.cells[CHANGES], operands.destination, &result) &&
           (has_trapped ||
            add_accesses(reader, batch, row.cells[MEMORY], &operands.access, result));
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    parse_each_line(reader, batch, add_line);
}

struct survey {
    struct layout layout;
    size_t records;
    bool is_wide, has_harts;
};

static bool has_wide_integer(struct text changes)
{
    struct text digits;
    for (uint32_t id; changes.length > 0 && take_change(&changes, &id, &digits);) {
        if (digits.length > 8 && field_hex(digits, &(uint64_t){0}) &&
            (id < REGISTER_FLOAT || id >= REGISTER_CONTROL))
            return true;
    }
    return false;
}

static struct survey survey(const struct line_index *head)
{
    struct survey found = {layout_of(head)};
    const struct layout *layout = &found.layout;
    found.records = layout->has_heading;
    found.has_harts = layout->has_heading && layout->places[HART] != NO_COLUMN;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        struct row row;
        if (!read_row(layout, line, &row))
            continue;
        found.records++;
        found.has_harts |= !layout->has_heading && read_hart(&row, &(uint64_t){0});
        found.is_wide |= row.pc > UINT32_MAX || has_wide_integer(row.cells[CHANGES]) ||
                         riscv_suggests_64_bits((uint32_t)row.opcode);
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    // Under this heading, rows that cannot be read are still no list of addresses.
    struct survey found = survey(head);
    return found.layout.has_heading && found.layout.places[PC] != NO_COLUMN ? head->ends.count
                                                                            : found.records;
}

static bool check_layout(const struct reader *reader, const struct survey *found,
                         const struct line_index *head, struct error *error)
{
    const struct layout *layout = &found->layout;
    for (size_t i = 0; i < ASSEMBLY && layout->has_heading; i++) {
        if (layout->places[i] == NO_COLUMN && i != SOURCES && i != KIND)
            return error_set(error, "%s: its heading lacks Whisper's column '%s'", reader->name,
                             headings[i]);
    }
    return layout->separator != ';' || text_find(head->block, "\"") ||
           2 * found->records > head->ends.count ||
           error_set(error,
                     "%s: ';' parts both its cells and the items in them; save it with quotes, "
                     "or with commas",
                     reader->name);
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct survey found = survey(head);
    riscv_choose_isa(reader, found.is_wide ? ISA_RISCV64 : ISA_RISCV32);
    // Those of VeeR-ISS, which has no column for the hart.
    reader->habits.misplaces_last_instruction = !found.has_harts;
    reader->habits.omits_device_accesses = !found.has_harts;
    if (!check_layout(reader, &found, head, error) ||
        !joining_open(reader, (struct joining_rules){.own_size = sizeof found.layout}, error))
        return false;
    *(struct layout *)joining_own(reader) = found.layout;
    return true;
}

const struct format whisper_csv_format = {
    .name = "whisper-csv",
    .summary = "Whisper's --csvlog",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_OPCODES | CONTENT_ASSEMBLY |
                RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.traps = SHOWS_ALL,
              .loads = SHOWS_ALL,
              .stores = SHOWS_ALL,
              .register_writes = SHOWS_ALL,
              .other_writes = SHOWS_SOME},
    .habits = {.has_physical_addresses = true},
    .detect = detect,
    .open = open_log,
    .close = joining_close,
    .parse = parse,
    .resolve = joining_resolve,
};
