#include "program/dwarf/line_program.h"

#include <stdlib.h>

// So that the cursor and the row stay in registers.
#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    ROWS_PER_MARK = 12
};

enum effect {
    EFFECT_NONE,
    EFFECT_ROW,
    EFFECT_LAST_ROW
};

ALWAYS_INLINE enum effect run_extended(struct cursor *cursor, struct line_row *row)
{
    struct cursor operands = cursor_part(cursor, cursor_uleb(cursor));
    switch (cursor_u8(&operands)) {
    case DW_LNE_end_sequence:
        return EFFECT_LAST_ROW;
    case DW_LNE_set_address:
        if (cursor_left(&operands) - 1 < 8)
            row->address = cursor_unsigned(&operands, (unsigned)cursor_left(&operands));
        else
            cursor_fail(cursor);
        break;
    case DW_LNE_set_discriminator:
        row->discriminator = (uint32_t)cursor_uleb(&operands);
        break;
    default:
        break;
    }
    return EFFECT_NONE;
}

ALWAYS_INLINE enum effect run_opcode(const struct line_header *header, struct cursor *cursor,
                                     struct line_row *row)
{
    uint8_t opcode = cursor_u8(cursor);
    if (opcode >= header->opcode_base) {
        unsigned step = opcode - header->opcode_base;
        row->address += step / header->line_range * header->instruction_size;
        row->line += (uint32_t)header->line_base + step % header->line_range;
        return EFFECT_ROW;
    }
    switch (opcode) {
    case DW_LNS_extended:
        return run_extended(cursor, row);
    case DW_LNS_copy:
        return EFFECT_ROW;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(cursor) * header->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(cursor);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb(cursor);
        break;
    case DW_LNS_set_column:
        row->column = (uint16_t)cursor_uleb(cursor);
        break;
    case DW_LNS_negate_stmt:
        row->is_statement = !row->is_statement;
        break;
    case DW_LNS_const_add_pc:
        row->address +=
            (UINT8_MAX - header->opcode_base) / header->line_range * header->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(cursor);
        break;
    default:
        for (unsigned left = header->operand_counts[opcode - 1]; left > 0; left--)
            cursor_uleb(cursor);
    }
    return EFFECT_NONE;
}

// False if the program ends first.
ALWAYS_INLINE bool advance(const struct line_header *header, struct cursor *cursor,
                           struct line_row *row)
{
    uint64_t reached = row->address;
    row->discriminator = 0;
    while (cursor_left(cursor) > 0) {
        enum effect effect = run_opcode(header, cursor, row);
        // Addresses go back only in discarded code, where the linker zeroed some and not others.
        if (effect == EFFECT_LAST_ROW || (effect == EFFECT_ROW && row->address >= reached)) {
            row->address = row->address < reached ? reached : row->address;
            row->is_end = effect == EFFECT_LAST_ROW;
            row->resume = (uint32_t)(cursor->at - header->program.at);
            return true;
        }
    }
    return false;
}

static struct cursor cursor_after(const struct line_header *header, const struct line_row *row)
{
    struct cursor cursor = header->program;
    cursor.at += row->resume;
    return cursor;
}

struct line_row line_program_next(const struct line_header *header, const struct line_row *row)
{
    struct cursor cursor = cursor_after(header, row);
    struct line_row next = *row;
    advance(header, &cursor, &next);
    return next;
}

struct line_row line_program_seek(const struct line_header *header, const struct line_row *mark,
                                  uint64_t address)
{
    struct cursor cursor = cursor_after(header, mark);
    struct line_row found = *mark, next = *mark;
    while (advance(header, &cursor, &next) && next.address <= address)
        found = next;
    return found;
}

typedef ARRAY(struct line_row) mark_list;

// The sequence is empty if the program ends before it does. False when memory runs out.
static bool read_sequence(const struct line_header *header, struct cursor *program,
                          mark_list *marks, struct line_sequence *sequence)
{
    struct cursor cursor = *program;
    struct line_row row = {.file = 1, .line = 1, .is_statement = header->default_is_statement};
    marks->count = 0;
    for (size_t until_mark = 0; advance(header, &cursor, &row) && !row.is_end; until_mark--) {
        if (until_mark > 0)
            continue;
        if (!array_push(marks, row))
            return false;
        until_mark = ROWS_PER_MARK;
    }
    *program = cursor;
    *sequence = (struct line_sequence){0};
    if (row.is_end && marks->count > 0)
        *sequence = (struct line_sequence){marks->items, marks->count, marks->items[0].address,
                                           row.address};
    return true;
}

bool line_program_run(struct unit *unit, sequence_visitor *visit, void *context)
{
    const struct line_header *header = line_header_of(unit);
    if (!header)
        return unit->state == UNIT_OPEN;
    struct dwarf_context *shared = unit->file->context;
    struct cursor program = header->program;
    if (cursor_left(&program) > UINT32_MAX)
        return line_header_spoil(unit, "the line table is larger than 4 GB");
    mark_list marks = {0};
    bool going = true;
    while (going && cursor_left(&program) > 0) {
        struct line_sequence sequence;
        going = context_check(shared, read_sequence(header, &program, &marks, &sequence));
        if (going && sequence.start < sequence.end && spans_find(shared->code, sequence.start))
            going = visit(context, &sequence);
    }
    free(marks.items);
    return program.failed ? line_header_spoil(unit, "the line table's program is damaged") : going;
}
