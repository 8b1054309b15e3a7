// CVA6's own two traces. Its RVFI and commit logs are Spike's format.
//
//     TIMEns CYCLE MODE PC MISPREDICTED INSN ASSEMBLY REGISTERS [VA: A PA: A]     trace_hart_N.log
//     CYCLE 0xPC MODE (0xINSN) ASSEMBLY                                           trace_hart_N.dasm
#include "formats/riscv/causes.h"
#include "formats/riscv/habits.h"
#include "formats/riscv/operands.h"

#include <stdlib.h>

struct state {
    uint32_t hart;
    struct event trap; // held back, since its tval may follow
};

enum {
    TRAP_VALUE = EVENT_FIRST_SCRATCH // a "tval:" line, with that number as its address
};

struct columns {
    struct text time; // empty in a .dasm file
    struct text cycle, pc, rest;
    uint64_t cycle_number, address, word;
    char privilege;
};

static bool read_mode(struct text field, char *privilege)
{
    *privilege = (char)(field.start[0] & ~0x20);
    return field.length == 1 && *privilege && strchr("MSUD", *privilege);
}

// A number, and perhaps its unit.
static bool is_time(struct text field)
{
    while (field.length > 0 && (is_digit(field.start[0]) || field.start[0] == '.'))
        field = text_after(field, 1);
    return field.length == 0 || (field.length <= 2 && text_ends_with(field, "s"));
}

static bool read_columns(const struct line_index *lines, struct text line, struct columns *columns)
{
    struct fields fields = fields_of(lines, line);
    struct text first = fields_next(&fields), second = fields_next(&fields), word;
    if (first.length == 0 || !is_digit(first.start[0]))
        return false;
    if (field_prefixed_hex(second, &columns->address)) {
        columns->time = (struct text){line.start};
        columns->cycle = first;
        columns->pc = second;
        if (!read_mode(fields_next(&fields), &columns->privilege))
            return false;
        word = fields_next(&fields);
        columns->rest = text_trim(text_between(text_end(word), text_end(line)));
        if (!(text_take(&word, "(0x") || text_take(&word, "(0X")) || !text_ends_with(word, ")"))
            return false;
        word.length--;
    } else {
        columns->time = first;
        if (!is_time(first))
            return false;
        columns->cycle = text_is(second, "ns") ? fields_next(&fields) : second;
        if (!read_mode(fields_next(&fields), &columns->privilege))
            return false;
        columns->pc = fields_next(&fields);
        if (!field_hex(columns->pc, &columns->address) || fields_next(&fields).length != 1)
            return false;
        word = fields_next(&fields);
        columns->rest = text_trim(text_between(text_end(word), text_end(line)));
    }
    return word.length == 8 && field_hex(word, &columns->word) &&
           field_decimal(columns->cycle, &columns->cycle_number);
}

// The first "NAME :VALUE" of the text, whose name is padded to four characters. What stands before
// it goes to `before`.
static bool take_item(struct text *rest, struct text *before, struct text *name, struct text *value)
{
    const char *colon = memchr(rest->start, ':', rest->length);
    if (!colon)
        return false;
    struct text front = text_trim(text_between(rest->start, colon));
    const char *start = text_end(front);
    while (start > front.start && !is_blank(start[-1]))
        start--;
    *name = text_between(start, text_end(front));
    *before = text_trim(text_between(front.start, start));
    *rest = text_between(colon + 1, text_end(*rest));
    return text_take_word(rest, value);
}

// Takes the items of a line. False if other output has broken into them.
static bool read_items(const struct batch *batch, struct text rest, struct riscv_operands *operands)
{
    struct text before, name, value;
    bool is_first = true;
    for (; take_item(&rest, &before, &name, &value); is_first = false) {
        uint32_t id;
        if (batch_line_is_cut(batch, value) && value.length < 16)
            return true;
        struct optional_value shown = optional_hex(value);
        if (shown.is_malformed || (!is_first && before.length > 0))
            return false;
        if (text_is(name, "VA")) {
            operands->address = shown;
        } else if (riscv_register_named(name, &id) && value.length % 8 == 0) {
            // Nothing but its place and the opcode marks the result.
            bool is_result = is_first && id == operands->destination;
            riscv_registers_add(is_result ? &operands->writes : &operands->reads,
                                (struct riscv_register){id, 8, shown});
        } else if (!text_is(name, "PA")) {
            return false;
        }
    }
    return is_first || operands->is_cut || text_trim(rest).length == 0;
}

static bool add_effects(const struct reader *reader, struct batch *batch,
                        const struct event *instruction, struct text rest)
{
    struct riscv_operands operands;
    riscv_operands_start(&operands, reader, instruction->opcode);
    if (operands.access.is_shared)
        riscv_operands_choose(&operands, reader, instruction->opcode, riscv_meaning_in(rest));
    operands.is_cut = batch_line_is_cut(batch, event_text(instruction));
    if (!read_items(batch, rest, &operands))
        return false;
    // The tracer shows no registers for an instruction that it does not know.
    if (operands.writes.count == 0 && !operands.is_cut)
        riscv_registers_add(&operands.writes, (struct riscv_register){operands.destination, 8});
    riscv_add_operands(reader, batch, instruction, &operands);
    return true;
}

static void add_instruction(const struct reader *reader, struct batch *batch, struct text line,
                            const struct columns *columns)
{
    const struct state *state = reader->state;
    size_t count = batch->events.count;
    struct event instruction = {0};
    event_set_text(&instruction, line);
    riscv_set_instruction(&instruction, reader, columns->address, columns->word);
    struct text time = columns->time, assembly = columns->rest, rest = columns->rest, name, value;
    bool is_log = time.length > 0;
    instruction.flags |= HAS_CYCLE | (text_take_decimal(&time, &instruction.time) ? HAS_TIME : 0);
    instruction.cycle = columns->cycle_number;
    instruction.hart = state->hart;
    instruction.privilege = columns->privilege;
    instruction.printed_time = span_of(line, is_log ? columns->time : columns->cycle);
    instruction.body = span_of(line, columns->pc).start;
    if (instruction.opcode == 0) { // a .dasm file takes it from a field that may be left empty
        instruction.flags &= ~HAS_OPCODE;
        instruction.size = 0;
    } else if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT) && riscv_is_assembly(assembly)) {
        if (is_log)
            take_item(&rest, &assembly, &name, &value);
        instruction.assembly = span_of(line, assembly);
    }
    batch_add(batch, instruction);
    if (is_log && instruction.opcode != 0 && riscv_needs_effects(reader, instruction.opcode) &&
        !add_effects(reader, batch, &instruction, columns->rest))
        batch_reject_line(batch, count, line);
}

// " TIME, PC: HEX, Cause: WORDS[, ]". This time is in another unit than that of the other lines.
static bool read_log_exception(struct text rest, struct event *trap)
{
    struct text time, place, cause;
    if (!text_take_until(&rest, ',', &time) || !text_take_until(&rest, ',', &place) ||
        !text_take_until(&rest, ',', &cause))
        return false;
    place = text_trim(place);
    cause = text_trim(cause);
    if (!text_take(&place, "PC:") || !text_take(&cause, "Cause:"))
        return false;
    *trap = riscv_trap_named(text_trim(cause));
    trap->flags |= HAS_PC;
    return field_hex(text_trim(place), &trap->pc);
}

// " CAUSE, DASM(INSN) PC=HEX", where CAUSE is mcause or words. Older versions leave out the PC.
static bool read_dasm_exception(struct text rest, struct event *trap)
{
    struct text cause;
    uint64_t number;
    if (!text_find(rest, ",") || !text_take_until(&rest, ',', &cause))
        return false;
    // The top bit marks an interrupt, on RV32 and on RV64.
    *trap = field_decimal(text_trim(cause), &number)
                ? riscv_trap_numbered(number & INT32_MAX, number > INT32_MAX)
                : riscv_trap_named(text_trim(cause));
    const char *place = text_find(rest, "PC=");
    trap->flags |= place ? HAS_PC : 0;
    return !place || field_hex(text_trim(text_between(place + 3, text_end(rest))), &trap->pc);
}

static bool add_exception(const struct reader *reader, struct batch *batch, struct text line)
{
    const struct state *state = reader->state;
    struct text rest = text_trim(line);
    struct event trap;
    if (!text_take(&rest, "Exception") || !text_take_blanks(&rest))
        return false;
    if (text_take(&rest, "@")) {
        if (!read_log_exception(rest, &trap) ||
            (batch_line_is_cut(batch, line) && !(trap.flags & HAS_VALUE)))
            return false;
    } else if (!text_take(&rest, "Cause:") || !read_dasm_exception(rest, &trap)) {
        return false;
    } else if (batch_line_is_cut(batch, line)) {
        const char *place = text_find(rest, "PC=");
        if (!place ||
            (size_t)(text_end(rest) - place) < strlen("PC=") + 2 * riscv_register_size(reader))
            return false;
    }
    trap.hart = state->hart;
    trap.pc = low_bytes(trap.pc, riscv_register_size(reader));
    batch_add(batch, trap);
    batch->has_unfinished = true;
    return true;
}

static bool add_trap_value(struct batch *batch, struct text line)
{
    struct text rest = text_trim(line);
    uint64_t value;
    if (!text_take(&rest, "tval:") || batch_line_is_cut(batch, line) ||
        !field_hex(text_trim(rest), &value))
        return false;
    batch_add_kind(batch, TRAP_VALUE, 0)->address = value;
    batch->has_unfinished = true;
    return true;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct columns columns;
        if (read_columns(&batch->lines, line, &columns))
            add_instruction(reader, batch, line, &columns);
        else if (add_exception(reader, batch, line) || add_trap_value(batch, line))
            riscv_add_remark(reader, batch, line);
        else
            batch_add_unparsed(batch, line);
    }
}

static void release_trap(struct state *state, struct batch *batch)
{
    if (state->trap.kind == EVENT_TRAP)
        batch_add(batch, state->trap);
    state->trap.kind = EVENT_TEXT;
}

// A trap waits for the line with its tval, or else for the next instruction or trap.
static bool join_trap_values(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct state *state = reader->state;
    if (!batch->has_unfinished && state->trap.kind != EVENT_TRAP)
        return true;
    struct events parsed = batch_take_events(batch);
    for (const struct event *event = parsed.items; parsed.count-- > 0; event++) {
        if (event->kind == TRAP_VALUE) {
            state->trap.flags |= HAS_ADDRESS;
            state->trap.address = low_bytes(event->address, riscv_register_size(reader));
        }
        if (event->kind != EVENT_TEXT)
            release_trap(state, batch);
        if (event->kind == EVENT_TRAP)
            state->trap = *event;
        else if (event->kind != TRAP_VALUE)
            batch_add(batch, *event);
    }
    if (batch->is_last)
        release_trap(state, batch);
    return true;
}

struct survey {
    size_t records;
    bool is_log, is_narrow, has_assembly;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct columns columns;
        if (!read_columns(head, line_index_get(head, i), &columns))
            continue;
        found.records++;
        found.is_log |= columns.time.length > 0;
        found.is_narrow |= columns.time.length > 0 && columns.pc.length == 8;
        found.has_assembly |= riscv_is_assembly(columns.rest);
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    return survey(head).records;
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct survey found = survey(head);
    state->hart = riscv_hart_in_name(reader, "hart_", 10);
    riscv_choose_isa(reader, found.is_narrow ? ISA_RISCV32 : ISA_RISCV64);
    if (!found.is_log) {
        reader->supplies &= ~(CONTENT_TIME | RISCV_EFFECTS);
        reader->shows = (struct completeness){.traps = SHOWS_ALL};
    }
    if (!found.has_assembly)
        reader->supplies &= ~CONTENT_ASSEMBLY;
    return true;
}

const struct format cva6_format = {
    .name = "cva6",
    .summary = "CVA6's trace_hart_N.log and trace_hart_N.dasm",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_TIME | CONTENT_CYCLES |
                CONTENT_OPCODES | CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .has_one_hart = true,
    .shows = {.traps = SHOWS_ALL,
              .loads = SHOWS_ALL,
              .stores = SHOWS_ALL,
              .register_writes = SHOWS_ALL},
    .habits = {.boot_rom = RISCV_BOOT_ROM,
               .omits_trapping_instructions = true,
               .has_physical_addresses = true},
    .detect = detect,
    .open = open_trace,
    .close = reader_free_state,
    .parse = parse,
    .resolve = join_trap_values,
};
