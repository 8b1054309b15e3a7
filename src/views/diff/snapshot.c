#include "views/diff/snapshot.h"

#include "isa/registers.h"
#include "views/backtrace.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    INDENT = 5,
    EFFECTS_COLUMN = 28, // from the start of the assembly
    MAX_EFFECTS_SHOWN = 6,
};

void diff_add_address(struct diff_page *page, size_t side, uint64_t address)
{
    struct program *program = page->diff->runs[side].program;
    struct variable variable = {0};
    buffer_add_address(page->buffer, address);
    page->failed |= program && !program_variable_at(program, address, &variable, page->error);
    if (!variable.name)
        return;
    buffer_add(page->buffer, " <");
    buffer_add_untrusted(page->buffer, text_of(program_display_name(program, variable.name)));
    buffer_add_untrusted(page->buffer, text_of(variable.field));
    if (address > variable.field_start)
        buffer_printf(page->buffer, "+%" PRIu64, address - variable.field_start);
    buffer_add_char(page->buffer, '>');
}

// Adds assembly text without padding and comments, in which tools differ. Returns its width.
static size_t add_assembly(struct diff_page *page, size_t side, uint64_t pc, bool has_opcode,
                           uint32_t opcode)
{
    struct buffer *buffer = page->buffer;
    struct disassembly *disassembly = page->references->disassemblies[side];
    struct text assembly = diff_assembly(page->diff, side, pc);
    if (assembly.length == 0 && disassembly && !page->failed)
        page->failed = !disassembly_get(disassembly, pc, &assembly, page->error);
    const char *remark = text_find(assembly, " # ");
    if (remark)
        assembly = text_between(assembly.start, remark);
    size_t start = buffer->length;
    if (assembly.length == 0 && has_opcode)
        buffer_printf(buffer, "(0x%08" PRIx32 ")", opcode);
    for (size_t i = 0; i < assembly.length; i++) {
        if (!isblank((unsigned char)assembly.start[i]))
            buffer_add_untrusted(buffer, (struct text){assembly.start + i, 1});
        else if (i + 1 < assembly.length && !isblank((unsigned char)assembly.start[i + 1]))
            buffer_add_char(buffer, ' ');
    }
    return buffer->length - start;
}

static void add_effect(struct diff_page *page, size_t side, const struct diff_event *effect)
{
    struct buffer *buffer = page->buffer;
    if (effect->kind == EVENT_REGISTER_WRITE) {
        register_add_name(buffer, diff_isa(page->diff), effect->register_id);
        if (effect->offset > 0)
            buffer_printf(buffer, "+%" PRIu64, effect->offset);
    } else if (effect->kind == EVENT_TRAP) {
        buffer_add(buffer, effect->flags & IS_INTERRUPT ? "then interrupt" : "then trap");
    } else {
        buffer_add(buffer, effect->kind == EVENT_LOAD ? "load" : "store");
        if (effect->flags & HAS_ADDRESS) {
            buffer_add_char(buffer, ' ');
            diff_add_address(page, side, effect->address);
        }
    }
    if (effect->flags & HAS_VALUE) {
        buffer_add(buffer, effect->kind == EVENT_TRAP   ? " "
                           : effect->flags & IS_INEXACT ? " ~ "
                                                        : " = ");
        char room[MISMATCH_ROOM];
        buffer_add(buffer, effect_value_word(effect, room));
    }
}

// Returns the position of the next instruction.
static size_t add_instruction(struct diff_page *page, size_t side, const struct snapshot *snapshot,
                              size_t position)
{
    struct buffer *buffer = page->buffer;
    const struct diff_event *facts = snapshot->events.items, *instruction = &facts[position];
    buffer_style(buffer, position == snapshot->focus ? STYLE_ALERT : STYLE_PLAIN);
    buffer_printf(buffer, "%*s%9" PRIu64 "  0x%" PRIx64 "  ", INDENT + 1,
                  position == snapshot->focus ? ">" : "", (uint64_t)instruction->index,
                  instruction->pc);
    size_t width = add_assembly(page, side, instruction->pc, instruction->flags & HAS_OPCODE,
                                instruction->opcode);
    size_t shown = 0;
    while (++position < snapshot->events.count && facts[position].kind != EVENT_INSTRUCTION) {
        if (facts[position].kind == EVENT_REGISTER_VALUE || shown++ > MAX_EFFECTS_SHOWN)
            continue;
        if (shown == 1 && width < EFFECTS_COLUMN)
            buffer_add_repeated(buffer, ' ', EFFECTS_COLUMN - width);
        buffer_add(buffer, shown == 1 ? "  " : ", ");
        if (shown > MAX_EFFECTS_SHOWN)
            buffer_add(buffer, "...");
        else
            add_effect(page, side, &facts[position]);
    }
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
    return position;
}

void diff_add_place(struct diff_page *page, size_t side, uint64_t pc)
{
    struct buffer *buffer = page->buffer;
    struct program *program = page->diff->runs[side].program;
    struct bare_stack bare;
    struct backtrace place = {0};
    bare_stack_take(&bare, NULL, pc, true);
    if (!backtrace_fill(&place, &bare, program, page->error)) {
        page->failed = true;
    } else if (place.frames.items->function) {
        buffer_add(buffer, "  in ");
        backtrace_add_text(buffer, &place);
    }
    free(place.frames.items);
}

static void add_operand(struct diff_page *page, size_t side, const struct writer *writer)
{
    struct buffer *buffer = page->buffer;
    buffer_add_repeated(buffer, ' ', INDENT);
    register_add_name(buffer, diff_isa(page->diff), writer->register_id);
    if (writer->index == 0) {
        buffer_add(buffer, ": no earlier write is known\n");
        return;
    }
    if (writer->flags & HAS_VALUE)
        buffer_printf(buffer, " = 0x%" PRIx64, writer->value);
    buffer_printf(buffer, " from %" PRIu64 "  0x%" PRIx64 "  ", writer->index, writer->pc);
    add_assembly(page, side, writer->pc, writer->flags & HAS_OPCODE, writer->opcode);
    diff_add_place(page, side, writer->pc);
    buffer_add_char(buffer, '\n');
}

void diff_add_snapshot(struct diff_page *page, size_t side, const struct snapshot *snapshot)
{
    struct buffer *buffer = page->buffer;
    const struct diff_event *focus = snapshot_focus(snapshot);
    buffer_printf(buffer, "\n  %c  instruction %" PRIu64, side_letter(side),
                  (uint64_t)focus->index);
    if (focus->flags & (HAS_TIME | HAS_CYCLE))
        buffer_printf(buffer, ", %s %" PRIu64, focus->flags & HAS_TIME ? "time" : "cycle",
                      focus->moment);
    buffer_add(buffer, ", in ");
    backtrace_add_text(buffer, &snapshot->stack);
    buffer_add_char(buffer, '\n');
    page->failed |= !backtrace_add_source(buffer, &snapshot->stack, page->references->sources,
                                          INDENT, page->error);
    for (size_t position = 0; position < snapshot->events.count;)
        position = add_instruction(page, side, snapshot, position);
    for (size_t i = 0; i < snapshot->operand_count; i++)
        add_operand(page, side, &snapshot->operands[i]);
}
