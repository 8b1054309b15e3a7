// The +verbose output of Rocket Chip, Chipyard and FireSim:
//
//     C0: CYCLE [RETIRED] pc=[PC] W[r10=V][ENABLED] R[r 2=V] R[r 0=V] inst=[INSN] ASSEMBLY
//
// Since March 2020 a line that did not retire is a trap, and a result that comes late is never
// shown. Before, each cycle had a line, and a late result stood on whichever was current.
#include "formats/riscv/habits.h"
#include "formats/riscv/late.h"
#include "formats/riscv/operands.h"
#include "trace/hart_table.h"

#include <stdlib.h>

struct state {
    bool logs_every_cycle;
    struct late_results late;
    struct hart_table cycles; // the latest of each hart, as a uint64_t
};

struct columns {
    uint64_t hart, cycle, word;
    struct text printed_cycle, pc, rest;
    bool has_retired, has_enable, is_enabled;
    struct port {
        uint64_t number;
        struct text value;
    } write, reads[2];
};

static inline bool take_mark(struct text *rest, const char *mark)
{
    text_take_blanks(rest);
    return text_take(rest, mark);
}

static inline bool take_decimal(struct text *rest, uint64_t *value)
{
    text_take_blanks(rest);
    return text_take_decimal(rest, value);
}

// Up to the closing bracket, which must be there.
static inline bool take_bracketed(struct text *rest, struct text *inside)
{
    const char *end = memchr(rest->start, ']', rest->length);
    if (!end)
        return false;
    *inside = text_between(rest->start, end);
    *rest = text_between(end + 1, text_end(*rest));
    return true;
}

static inline bool take_flag(struct text *rest, bool *flag)
{
    text_take_blanks(rest);
    *flag = text_take(rest, "[1]");
    return *flag || text_take(rest, "[0]");
}

static inline bool take_port(struct text *rest, const char *mark, struct port *port)
{
    return take_mark(rest, mark) && take_decimal(rest, &port->number) && port->number < 32 &&
           text_take(rest, "=") && take_bracketed(rest, &port->value);
}

static bool read_columns(struct text rest, struct columns *columns)
{
    if (!take_mark(&rest, "C") || !take_decimal(&rest, &columns->hart) ||
        columns->hart > UINT32_MAX || !text_take(&rest, ":") ||
        !text_take_word(&rest, &columns->printed_cycle) ||
        !field_decimal(columns->printed_cycle, &columns->cycle) ||
        !take_flag(&rest, &columns->has_retired) || !take_mark(&rest, "pc=[") ||
        !take_bracketed(&rest, &columns->pc) || !take_port(&rest, "W[r", &columns->write))
        return false;
    columns->has_enable = take_flag(&rest, &columns->is_enabled);
    struct text word;
    if (!take_port(&rest, "R[r", &columns->reads[0]) ||
        !take_port(&rest, "R[r", &columns->reads[1]) || !take_mark(&rest, "inst=[") ||
        !take_bracketed(&rest, &word))
        return false;
    columns->rest = rest;
    return field_hex(word, &columns->word) || !columns->has_retired;
}

static struct optional_value pc_of(struct text digits)
{
    struct optional_value pc = optional_hex(digits);
    pc.value = riscv_extend_short_pc(pc.value, digits.length);
    return pc;
}

// All ports have the same number of digits, so one that other output has broken into stands out.
static bool has_whole_ports(const struct columns *columns)
{
    struct text values[] = {columns->write.value, columns->reads[0].value, columns->reads[1].value};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (values[i].length != values[0].length || optional_hex(values[i]).is_malformed)
            return false;
    }
    return true;
}

// Whether the line's write port holds an integer result, of this instruction or an earlier one.
static bool writes(const struct columns *columns)
{
    return columns->write.number != 0 && (columns->is_enabled || !columns->has_enable);
}

static struct riscv_register register_at(struct port port)
{
    return (struct riscv_register){port.number, 8, optional_hex(port.value)};
}

// Returns whether the write port held this instruction's result.
static bool add_effects(const struct reader *reader, struct batch *batch,
                        const struct event *instruction, const struct columns *columns)
{
    const struct state *state = reader->state;
    struct riscv_operands operands;
    riscv_operands_start(&operands, reader, instruction->opcode);
    riscv_operands_choose(&operands, reader, instruction->opcode, RISCV_MEANING_FLOAT);
    // A port that is not used, or stands for a floating-point operand, shows noise.
    uint32_t sources = riscv_integer_sources(instruction->opcode, riscv_register_size(reader));
    for (size_t i = 0; i < COUNT_OF(columns->reads); i++) {
        if (sources >> columns->reads[i].number & 1)
            riscv_registers_add(&operands.reads, register_at(columns->reads[i]));
        sources &= ~(1u << columns->reads[i].number);
    }
    unsigned destination = operands.destination;
    bool has_result = writes(columns) && (columns->write.number == destination ||
                                          (destination == RISCV_ZERO && !state->logs_every_cycle));
    bool is_awaited = !has_result && state->logs_every_cycle && destination < REGISTER_FLOAT;
    if (!is_awaited)
        riscv_registers_add(&operands.writes, has_result ? register_at(columns->write)
                                                         : (struct riscv_register){destination, 8});
    riscv_add_operands(reader, batch, instruction, &operands);
    if (is_awaited)
        late_announce(reader, batch, instruction, destination, 0);
    return has_result;
}

static bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    const struct state *state = reader->state;
    struct columns columns;
    if (!read_columns(line, &columns) ||
        (reader->needs & RISCV_EFFECTS && !has_whole_ports(&columns)))
        return false;
    struct optional_value pc = pc_of(columns.pc);
    if (!pc.is_known && (columns.has_retired || !state->logs_every_cycle))
        return false;
    struct event event = {0};
    event_set_text(&event, line);
    riscv_set_instruction(&event, reader, pc.value, columns.word);
    event.flags |= HAS_CYCLE;
    event.cycle = columns.cycle;
    event.hart = (uint32_t)columns.hart;
    bool has_result = false;
    if (columns.has_retired) {
        if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT) &&
            riscv_is_assembly(text_trim(columns.rest)))
            event.assembly = span_of(line, text_trim(columns.rest));
        batch_add(batch, event);
        has_result = riscv_needs_effects(reader, event.opcode) &&
                     add_effects(reader, batch, &event, &columns);
    } else {
        if (!state->logs_every_cycle)
            riscv_add_trap(batch, &event, false);
        if (reader->needs & CONTENT_TEXT)
            batch_add_text(batch, line)->hart = event.hart;
    }
    if (state->logs_every_cycle && !has_result && writes(&columns))
        late_add_result(reader, batch, &event, register_at(columns.write));
    return true;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        if (!add_line(reader, batch, line))
            batch_add_unparsed(batch, line);
    }
}

// The lines have the counter's low 32 bits. A fall from its top quarter to its lowest is a wrap;
// any other comes from a write to the counter.
static bool unwrap_cycles(struct state *state, struct events events)
{
    for (size_t i = 0; i < events.count; i++) {
        struct event *event = &events.items[i];
        if (!(event->flags & HAS_CYCLE) || event->cycle > UINT32_MAX)
            continue;
        uint64_t *latest = hart_table_get(&state->cycles, event->hart, sizeof *latest);
        if (!latest)
            return false;
        bool has_wrapped = (uint32_t)*latest >> 30 == 3 && event->cycle >> 30 == 0;
        event->cycle |= ((*latest >> 32) + has_wrapped) << 32;
        *latest = event->cycle;
    }
    return true;
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct state *state = reader->state;
    if (!unwrap_cycles(state, batch->events))
        return error_no_memory(error);
    return !state->logs_every_cycle || late_match(&state->late, reader, batch, error);
}

struct survey {
    size_t records;
    bool logs_every_cycle, is_narrow, has_assembly;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    struct columns columns, previous = {0}; // of the first line's hart
    for (size_t i = 0; i < head->ends.count; i++) {
        if (!read_columns(line_index_get(head, i), &columns))
            continue;
        found.is_narrow |= columns.write.value.length == 8;
        found.has_assembly |= riscv_is_assembly(text_trim(columns.rest));
        if (found.records++ > 0) {
            if (columns.hart != previous.hart)
                continue;
            // After a trap the pipeline takes some cycles to fill.
            found.logs_every_cycle |= !previous.has_retired && columns.cycle == previous.cycle + 1;
        }
        previous = columns;
    }
    // Such a log begins with idle cycles, and may be cut after the first.
    found.logs_every_cycle |= found.records == 1 && !previous.has_retired;
    return found;
}

static size_t detect(const struct line_index *head)
{
    return survey(head).records;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct survey found = survey(head);
    state->logs_every_cycle = found.logs_every_cycle;
    riscv_choose_isa(reader, found.is_narrow ? ISA_RISCV32 : ISA_RISCV64);
    reader->habits.has_late_results = found.logs_every_cycle;
    if (found.logs_every_cycle)
        reader->supplies &= ~CONTENT_TRAPS;
    if (!found.has_assembly)
        reader->supplies &= ~CONTENT_ASSEMBLY;
    return true;
}

static void close_log(struct reader *reader)
{
    struct state *state = reader->state;
    if (state) {
        late_results_free(&state->late);
        hart_table_free(&state->cycles);
    }
    free(state);
}

const struct format rocket_format = {
    .name = "rocket",
    .summary = "+verbose output of Rocket Chip, Chipyard and FireSim",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_CYCLES | CONTENT_OPCODES |
                CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.traps = SHOWS_ALL, .register_writes = SHOWS_ALL},
    .habits = {.boot_rom = RISCV_BOOT_ROM, .omits_trapping_instructions = true},
    .detect = detect,
    .open = open_log,
    .close = close_log,
    .parse = parse,
    .resolve = resolve,
};
