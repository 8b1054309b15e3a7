#include "program/dwarf/line_program.h"

#include "program/dwarf/line_header.h"

#include <stdlib.h>

struct line_machine {
    const struct line_header *header;
    struct cursor cursor;
    // What each special opcode adds, so that the loop need not divide.
    struct {
        uint16_t address;
        int16_t line;
    } steps[UINT8_MAX + 1];
};

enum effect {
    EFFECT_NONE,
    EFFECT_ROW,
    EFFECT_LAST_ROW
};

static void prepare_steps(struct line_machine *machine)
{
    const struct line_header *header = machine->header;
    unsigned address = 0, line = 0;
    for (unsigned opcode = header->opcode_base; opcode <= UINT8_MAX; opcode++) {
        machine->steps[opcode].address = (uint16_t)address;
        machine->steps[opcode].line = (int16_t)(header->line_base + (int)line);
        if (++line == header->line_range) {
            line = 0;
            address += header->instruction_size;
        }
    }
}

static inline enum effect run_extended(struct cursor *cursor, struct line_row *row)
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

static inline enum effect run_opcode(const struct line_machine *machine, struct cursor *cursor,
                                     struct line_row *row)
{
    const struct line_header *header = machine->header;
    uint8_t opcode = cursor_u8(cursor);
    if (opcode >= header->opcode_base) {
        row->address += machine->steps[opcode].address;
        row->line += (uint32_t)machine->steps[opcode].line;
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
        row->address += machine->steps[UINT8_MAX].address;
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

// Leaves no rows if the program ends before the sequence does. False when memory runs out.
static bool read_sequence(struct line_machine *machine, line_sequence *rows)
{
    // Copies, which can stay in registers.
    struct cursor cursor = machine->cursor;
    struct line_row row = {
        .file = 1, .line = 1, .is_statement = machine->header->default_is_statement};
    enum effect effect = EFFECT_NONE;
    uint64_t reached = 0;
    rows->count = 0;
    while (effect != EFFECT_LAST_ROW && cursor_left(&cursor) > 0) {
        if ((effect = run_opcode(machine, &cursor, &row)) == EFFECT_NONE)
            continue;
        // Addresses go back only in discarded code, where the linker zeroed some and not others.
        if (row.address >= reached) {
            if (!array_push(rows, row))
                return false;
            reached = row.address;
        }
        row.discriminator = 0;
    }
    if (effect != EFFECT_LAST_ROW)
        rows->count = 0;
    machine->cursor = cursor;
    return true;
}

static bool describes_code(const struct dwarf_context *context, const line_sequence *rows)
{
    return rows->count > 1 && rows->items[0].address < rows->items[rows->count - 1].address &&
           spans_find(context->code, rows->items[0].address);
}

bool line_program_run(struct unit *unit, bool (*visit)(void *context, const line_sequence *rows),
                      void *context)
{
    struct line_machine machine = {.header = line_header_of(unit)};
    if (!machine.header)
        return unit->state == UNIT_OPEN;
    machine.cursor = machine.header->program;
    prepare_steps(&machine);
    line_sequence rows = {0};
    bool going = true;
    while (going && cursor_left(&machine.cursor) > 0) {
        going = context_check(unit->file->context, read_sequence(&machine, &rows));
        if (going && describes_code(unit->file->context, &rows))
            going = visit(context, &rows);
    }
    free(rows.items);
    if (machine.cursor.failed)
        return line_header_spoil(unit, "the line table's program is damaged");
    return going;
}
