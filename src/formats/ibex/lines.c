// Reads the columns of a line, and joins the steps of a push or pop.
#include "formats/ibex/ibex.h"
#include "formats/riscv/habits.h"
#include "formats/riscv/stamp.h"

#include <stdlib.h>

enum {
    ECALL = 0x00000073,
    RET = 0x00008067,
    // Ibex logs each step of a Zcmp push or pop. These are the `scratch_mark` of such lines.
    STEP = 's',
    RETURNING_STEP = 'r',
};

struct columns {
    struct text printed_time, unit, printed_cycle, pc;
    struct text rest; // the line from its mnemonic on
    uint64_t time, cycle, address, word;
    bool has_time, is_cancelled;
};

// The columns from the PC on.
static inline bool read_instruction(struct fields *fields, struct columns *columns)
{
    columns->pc = fields_next(fields);
    struct text word = fields_next(fields);
    struct text mnemonic = fields_next(fields);
    columns->is_cancelled = text_is(mnemonic, "(C)");
    if (text_starts_with(mnemonic, "("))
        mnemonic = fields_next(fields);
    columns->rest = text_between(mnemonic.start, fields->end);
    // Without a mnemonic after it, the word may have been cut.
    return columns->pc.length == 8 && (word.length == 4 || word.length == 8) &&
           mnemonic.length > 0 && !is_digit(mnemonic.start[0]) &&
           digits_as_hex_pair(digits_load(columns->pc.start, 8),
                              digits_load(word.start, word.length), &columns->address,
                              &columns->word);
}

// The same as Ibex prints them, with tabs. Newer versions pad a compressed word.
static inline bool read_tabbed_instruction(struct text text, struct columns *columns)
{
    const char *word = text.start + strlen("12345678\t");
    word += eight_bytes_match(word, "    ????") ? 4 : 0;
    size_t digits = word[4] == '\t' ? 4 : 8;
    const char *mnemonic = word + digits + 1;
    columns->pc = (struct text){text.start, 8};
    columns->rest = text_between(mnemonic, text_end(text));
    columns->is_cancelled = false;
    return mnemonic < text_end(text) && text.start[8] == '\t' && word[digits] == '\t' &&
           *mnemonic >= 'A' &&
           digits_as_hex_pair(digits_load(text.start, 8), digits_load(word, digits),
                              &columns->address, &columns->word);
}

static bool read_columns(const struct line_index *lines, const struct time_scale *scale,
                         struct text line, struct columns *columns)
{
    struct fields fields = fields_of(lines, line);
    struct text time = columns->printed_time = fields_next(&fields);
    if (time.length == 0 || !is_digit(time.start[0]))
        return false;
    columns->has_time = time_scale_take(scale, &time, &columns->time);
    columns->unit = time;
    if (columns->has_time && time.length > 0 && (time.length > 2 || !text_ends_with(time, "s")))
        return false;
    struct text cycle = fields_next(&fields);
    if (cycle.length <= 2 && text_ends_with(cycle, "s")) {
        columns->unit = cycle;
        cycle = fields_next(&fields);
    }
    columns->printed_cycle = cycle;
    return field_decimal(cycle, &columns->cycle) && read_instruction(&fields, columns);
}

// The latest line that was read field by field.
struct model {
    struct stamp_model stamp;
    struct span printed_time;
    uint64_t time_factor, fraction; // which turn the whole part of a time into the event's
};

static void learn(struct model *model, const struct time_scale *scale, struct text line,
                  const struct columns *columns)
{
    struct text fraction = columns->printed_time;
    uint64_t whole;
    if (!columns->has_time || !text_take_decimal(&fraction, &whole))
        return;
    model->time_factor = 1;
    for (unsigned i = 0; i < scale->decimals; i++)
        model->time_factor *= 10;
    model->fraction = columns->time - whole * model->time_factor;
    stamp_model_learn(&model->stamp, text_between(line.start, columns->pc.start),
                      text_between(columns->printed_time.start, fraction.start),
                      columns->printed_cycle);
    model->printed_time = span_of(line, columns->printed_time);
}

static inline bool read_like_model(const struct line_index *lines, struct text line,
                                   const struct model *model, struct columns *columns)
{
    if (!stamp_model_read(&model->stamp, line, &columns->time, &columns->cycle))
        return false;
    columns->has_time = true;
    columns->time = columns->time * model->time_factor + model->fraction;
    columns->printed_time =
        (struct text){line.start + model->printed_time.start, model->printed_time.length};
    struct text rest = text_after(line, model->stamp.length);
    if (__builtin_expect(read_tabbed_instruction(rest, columns), true))
        return true;
    struct fields fields = fields_of(lines, rest);
    return read_instruction(&fields, columns);
}

// "... expand_insn: (0xWORD ASSEMBLY)" names the instruction that the line is a step of.
static void read_step(struct batch *batch, struct event *instruction)
{
    struct text line = event_text(instruction);
    const char *mark = text_find(line, "expand_insn:");
    if (!mark)
        return;
    struct text rest = text_trim(text_between(mark + strlen("expand_insn:"), text_end(line) - 1));
    uint64_t word;
    if (!text_take(&rest, "(") || !text_take_prefixed_hex(&rest, &word))
        return;
    batch->has_unfinished = true;
    instruction->scratch_mark = instruction->opcode == RET ? RETURNING_STEP : STEP;
    instruction->opcode = (uint16_t)word;
    instruction->size = 2;
    instruction->assembly = span_of(line, text_trim(rest));
}

// `flags` are set at once, since changing them afterwards would stall on the store of the kind.
static inline struct event *add_instruction(const struct reader *reader, struct batch *batch,
                                            struct text line, const struct columns *columns,
                                            unsigned flags)
{
    const struct ibex *state = reader->state;
    bool is_compressed = riscv_is_compressed((uint32_t)columns->word);
    struct event *event = &batch->events.items[batch->events.count++];
    *event = (struct event){0};
    event->kind = EVENT_INSTRUCTION;
    event->flags = flags;
    event->hart = state->hart;
    event_set_text(event, line);
    event->size = is_compressed ? 2 : state->is_pulp ? 0 : 4;
    event->opcode = (uint32_t)columns->word & UINT32_MAX >> 16 * is_compressed;
    event->pc = columns->address;
    event->time = flags & HAS_TIME ? columns->time : 0;
    event->cycle = flags & HAS_CYCLE ? columns->cycle : 0;
    event->printed_time = span_of(line, columns->printed_time);
    event->body = span_of(line, columns->pc).start;
    return event;
}

static inline void add_line(const struct reader *reader, struct batch *batch, struct text line,
                            const struct columns *columns)
{
    size_t count = batch->events.count;
    struct text rest = columns->rest;
    bool has_trapped = rest.start[0] == '-', was_interrupted = rest.start[0] == '=';
    bool has_retired = !has_trapped && !columns->is_cancelled && columns->word != ECALL;
    unsigned clocks = (reader->supplies & CONTENT_CYCLES ? HAS_CYCLE : 0) |
                      (reader->needs & CONTENT_TIME && columns->has_time ? HAS_TIME : 0);
    struct event *event =
        add_instruction(reader, batch, line, columns,
                        HAS_PC | HAS_OPCODE | clocks | (has_retired ? 0 : IS_UNRETIRED));
    if (was_interrupted) {
        struct event instruction = *event;
        batch->events.count--;
        riscv_add_trap(batch, &instruction, true);
        event = batch_add(batch, instruction);
        text_take(&rest, "==>");
    } else if (has_trapped) {
        text_take(&rest, "-->");
    }
    uint32_t word = event->opcode;
    bool needs_effects = riscv_needs_effects(reader, word);
    if (!needs_effects || !has_retired ||
        !ibex_add_usual_effects(reader, batch, event, HAS_PC | clocks, rest)) {
        if (reader->needs & CONTENT_ASSEMBLY)
            event->assembly = span_of(line, ibex_assembly_in(batch, rest));
        else if (reader->needs & CONTENT_TEXT)
            event->assembly = riscv_rough_assembly(line, rest);
        if (text_ends_with(line, ")"))
            read_step(batch, event);
        if (needs_effects && !ibex_add_effects(reader, batch, event, rest, word)) {
            batch_reject_line(batch, count, line);
            return;
        }
    }
    if (has_trapped)
        riscv_add_trap(batch, event, false);
}

static bool is_header(struct text line)
{
    return text_starts_with(text_trim(line), "Time") && text_find(line, "Cycle") &&
           text_find(line, "PC") && (text_find(line, "Insn") || text_find(line, "Instr"));
}

__attribute__((noinline)) static void add_any_line(const struct reader *reader, struct batch *batch,
                                                   struct text line, struct model *model)
{
    struct columns columns;
    if (read_columns(&batch->lines, &reader->time_scale, line, &columns)) {
        add_line(reader, batch, line, &columns);
        learn(model, &reader->time_scale, line, &columns);
    } else if (is_header(line)) {
        batch_add_text(batch, line)->flags = IS_ASIDE;
    } else {
        batch_add_unparsed(batch, line);
    }
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    struct model model = {0};
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct columns columns;
        if (!riscv_make_room(batch, line))
            return;
        if (__builtin_expect(read_like_model(&batch->lines, line, &model, &columns), true))
            add_line(reader, batch, line, &columns);
        else
            add_any_line(reader, batch, line, &model);
    }
}

// Leaves the first step of each push or pop as the instruction.
static bool join_steps(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct ibex *state = reader->state;
    if (!batch->has_unfinished && !state->stepping.is_known)
        return true;
    for (size_t i = 0; i < batch->events.count; i++) {
        struct event *event = &batch->events.items[i];
        if (event->kind != EVENT_INSTRUCTION || !(event->scratch_mark || state->stepping.is_known))
            continue;
        bool follows =
            event->scratch_mark && state->stepping.is_known && state->stepping.value == event->pc;
        state->stepping =
            event->scratch_mark == STEP ? known(event->pc) : (struct optional_value){0};
        event->scratch_mark = 0;
        if (follows) {
            event->kind = EVENT_TEXT;
            event->flags &= HAS_TIME | HAS_CYCLE;
            event->pc = event->opcode = event->size = 0;
        }
    }
    return true;
}

struct survey {
    size_t records;
    bool is_ibex, marks_traps;
    bool time_advances, cycle_advances;
    struct time_scale time_scale;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    bool has_header = false;
    struct columns first = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        struct columns columns;
        if (read_columns(head, &(struct time_scale){0}, line, &columns)) {
            first = first.pc.start ? first : columns;
            found.time_advances |= !text_equals(columns.printed_time, first.printed_time);
            found.cycle_advances |= columns.cycle != first.cycle;
            time_scale_widen(&found.time_scale, columns.printed_time, columns.unit);
            // A tracer that pads compressed words or prints capabilities is new enough to mark
            // traps with "-->" and "==>".
            struct text after_pc = text_between(text_end(columns.pc), text_end(line));
            found.records++;
            found.is_ibex |= !has_header && text_starts_with(after_pc, "\t");
            found.marks_traps |= text_starts_with(after_pc, "\t    ") || text_find(line, "+0x") ||
                                 text_find(line, "-->") || text_find(line, "==>") ||
                                 text_find(line, "0x??");
        } else if (is_header(line)) {
            found.records++;
            has_header = true;
            found.is_ibex = text_find(line, "Insn") != NULL;
        }
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    return survey(head).records;
}

// "ANYTHING_%08x.log", "trace_core_HART.log" or "trace_core_CLUSTER_CORE.log".
static uint32_t hart_in_name(const struct reader *reader)
{
    const char *last = strrchr(reader->name, '_');
    struct text rest = text_of(last ? last + 1 : "");
    uint64_t number;
    if (!last || !text_take_hex(&rest, &number) || !text_starts_with(rest, ".") ||
        strchr(last, '/'))
        return 0;
    if (rest.start - last == 1 + 8)
        return (uint32_t)number;
    uint32_t first = riscv_hart_in_name(reader, "core_", 16);
    const char *stem = strstr(reader->name, "core_");
    return stem && stem + strlen("core") != last && number < 32 ? first << 5 | number : first;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct ibex *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct survey found = survey(head);
    state->hart = hart_in_name(reader);
    state->is_pulp = !found.is_ibex;
    state->is_recent = found.is_ibex && found.marks_traps;
    reader->isa = ISA_RISCV32;
    reader->time_scale = found.time_scale;
    // Some cores that borrow this tracer never count cycles.
    if (found.time_advances && !found.cycle_advances)
        reader->supplies &= ~CONTENT_CYCLES;
    if (state->is_pulp)
        reader->habits = (struct habits){.max_overtakers = RISCV_MAX_OVERTAKERS,
                                         .omits_trapping_instructions = true};
    if (!found.marks_traps)
        reader->supplies &= ~CONTENT_TRAPS;
    return true;
}

const struct format ibex_format = {
    .name = "ibex",
    .summary = "trace_core_*.log of Ibex, CV32E40P and RI5CY",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_TIME | CONTENT_CYCLES |
                CONTENT_OPCODES | CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .has_one_hart = true,
    .shows = {.traps = SHOWS_ALL,
              .loads = SHOWS_ALL,
              .stores = SHOWS_ALL,
              .register_writes = SHOWS_ALL},
    .habits = {.has_exact_operands = true},
    .reads_columns = true,
    .detect = detect,
    .open = open_log,
    .close = reader_free_state,
    .parse = parse,
    .resolve = join_steps,
};
