// What the tracer in a Snitch, Spatz or MemPool core writes, before or after spike-dasm:
//
//     TIME CYCLE [PRIVILEGE] 0xPC DASM(INSN) #; {SIGNALS}
//
// It gives the same instructions as the text that gen_trace.py makes of it. One for the FPU counts
// each time that the FPU takes it, not when the core hands it over.
#include "formats/riscv/habits.h"
#include "formats/snitch/replay.h"

#include <stdlib.h>

struct line {
    const struct reader *reader;
    struct batch *batch;
    struct signals *signals;
    struct event event; // as an instruction
};

static inline bool is_set(const struct line *line, enum signal signal)
{
    return signal_number(line->signals, signal) != 0;
}

static inline struct riscv_register register_at(const struct line *line, unsigned bank,
                                                enum signal number, enum signal contents)
{
    return (struct riscv_register){bank + signal_number(line->signals, number) % 32, 8,
                                   signal_value(line->signals, contents)};
}

static void add_read(const struct line *line, struct riscv_register read)
{
    if (read.contents.is_known)
        riscv_add_register(line->reader, line->batch, &line->event, EVENT_REGISTER_VALUE, read);
}

static void add_access(const struct line *line, enum event_kind kind, enum signal address,
                       struct optional_value data)
{
    riscv_add_access(line->reader, line->batch, &line->event, kind,
                     1 << (signal_number(line->signals, LS_SIZE) & 3),
                     signal_value(line->signals, address), data);
}

static void add_as_text(const struct line *line)
{
    if (line->reader->needs & CONTENT_TEXT)
        dasm_turn_into_text(batch_add(line->batch, line->event));
}

static void add_core_reads(const struct line *line)
{
    enum {
        A_REGISTER = 1,
        A_CSR = 8
    };
    struct signals *signals = line->signals;
    if (signal_is(signals, OPA_SELECT, A_REGISTER, "'RegRs1'"))
        add_read(line, register_at(line, REGISTER_INTEGER, RS1, OPA));
    if (signal_is(signals, OPB_SELECT, A_REGISTER, "'RegRs2'"))
        add_read(line, register_at(line, REGISTER_INTEGER, RS2, OPB));
    if (signal_is(signals, OPB_SELECT, A_CSR, "'Csr'") && !is_set(line, IS_STORE))
        add_read(line,
                 (struct riscv_register){REGISTER_CONTROL + signal_number(signals, CSR_ADDR) % 4096,
                                         4, signal_value(signals, OPB)});
}

static void add_core_effects(const struct line *line)
{
    enum {
        SWAP = 1,
        LOAD_RESERVED = 10,
        STORE_CONDITIONAL = 11
    };
    if (line->reader->needs & CONTENT_REGISTERS)
        add_core_reads(line);
    struct riscv_register result = register_at(line, REGISTER_INTEGER, RD, WRITEBACK);
    struct optional_value data = signal_value(line->signals, GPR_RDATA_1), unknown = {0};
    if (is_set(line, IS_STORE)) {
        add_access(line, EVENT_STORE, ALU_RESULT, data);
        return;
    }
    if (is_set(line, IS_LOAD)) {
        uint64_t atomic = signal_number(line->signals, LS_AMO);
        if (atomic != STORE_CONDITIONAL)
            add_access(line, EVENT_LOAD, ALU_RESULT, unknown);
        if (atomic != 0 && atomic != LOAD_RESERVED)
            add_access(line, EVENT_STORE, ALU_RESULT, atomic == SWAP ? data : unknown);
    } else if (is_set(line, WRITE_RD)) {
        riscv_add_register(line->reader, line->batch, &line->event, EVENT_REGISTER_WRITE, result);
        return;
    }
    if (!is_set(line, IS_BRANCH))
        late_announce(line->reader, line->batch, &line->event, result.id, 0);
}

// The configuration and the switch of the streams, and the start of a DMA transfer.
static void note_unshown_accesses(const struct line *line, uint32_t word)
{
    struct optional_value first = {0}, second = {0};
    if (ssr_is_configuration(word)) {
        first = signal_value(line->signals, OPA);
        second = signal_value(line->signals, OPB);
    }
    ssr_note_opcode(line->batch, &line->event, word, first, second);
}

// After spike-dasm, a line of the core has no word.
static void note_core_accesses(const struct line *line)
{
    const struct event *event = &line->event;
    if (event->assembly.length == 0)
        note_unshown_accesses(line, event->opcode);
    else
        ssr_note_assembly(line->batch, event, event_span(event, event->assembly),
                          signal_value(line->signals, OPA), signal_value(line->signals, OPB));
}

static bool add_core_line(struct line *line)
{
    const struct reader *reader = line->reader;
    bool has_issued = !is_set(line, STALL), is_offload = is_set(line, FPU_OFFLOAD);
    bool has_trapped = has_issued && is_set(line, EXCEPTION);
    if ((has_issued || is_offload) && !(line->event.flags & HAS_PC))
        return false;
    if (is_offload) {
        batch_add(line->batch, line->event)->kind =
            is_set(line, IS_SEQ_INSN) ? DASM_FREP_OFFLOAD : DASM_OFFLOAD;
    } else if (has_issued) {
        batch_add(line->batch, line->event)->flags |= has_trapped ? IS_UNRETIRED : 0;
        if (!has_trapped && reader->needs & RISCV_EFFECTS)
            add_core_effects(line);
        if (!has_trapped && reader->needs & CONTENT_MEMORY)
            note_core_accesses(line);
    } else {
        add_as_text(line);
    }
    if (is_set(line, RETIRE_LOAD))
        late_add_result(reader, line->batch, &line->event,
                        register_at(line, REGISTER_INTEGER, LSU_RD, LD_RESULT_32));
    if (is_set(line, RETIRE_ACC))
        late_add_result(reader, line->batch, &line->event,
                        register_at(line, REGISTER_INTEGER, ACC_PID, ACC_PDATA_32));
    if (has_trapped)
        riscv_add_trap(line->batch, &line->event, false);
    return true;
}

static void note_stream_operands(const struct line *line, bool has_float_result)
{
    static const enum signal selected[] = {[2] = RS1, RS2, RS3, RS1, RD};
    uint32_t read = 0;
    for (int i = 0; i < DASM_OPERANDS; i++) {
        uint64_t select = signal_number(line->signals, OP_SEL_0 + i);
        if (select < COUNT_OF(selected) && selected[select])
            read |= 1U << signal_number(line->signals, selected[select]) % 32;
    }
    bool writes = has_float_result && !is_set(line, IS_LOAD) && !is_set(line, IS_STORE);
    ssr_note_operands(line->batch, &line->event, read,
                      (uint32_t)writes << signal_number(line->signals, RD) % 32);
    note_unshown_accesses(line, line->event.opcode);
}

static void add_fpu_effects(const struct line *line)
{
    enum {
        FIRST_REGISTER_SELECT = 2, // then rs2 and rs3
        SYSTEM = 0x73,
        CUSTOM_1 = 0x2b,
    };
    static const enum signal registers[] = {RS1, RS2, RS3};
    for (int i = 0; i < 3 && line->reader->needs & CONTENT_REGISTERS; i++) {
        uint64_t select = signal_number(line->signals, OP_SEL_0 + i) - FIRST_REGISTER_SELECT;
        if (select < COUNT_OF(registers))
            add_read(line, register_at(line, REGISTER_FLOAT, registers[select], OP_0 + i));
    }
    unsigned group = line->event.opcode & 0x7f;
    bool is_integer = is_set(line, FPU_IN_ACC) || group == SYSTEM || group == CUSTOM_1;
    if (line->reader->needs & CONTENT_MEMORY)
        note_stream_operands(line, !is_integer);
    if (is_set(line, IS_STORE)) {
        add_access(line, EVENT_STORE, LSU_QADDR, signal_value(line->signals, OP_1));
        return;
    }
    if (is_set(line, IS_LOAD))
        add_access(line, EVENT_LOAD, LSU_QADDR, (struct optional_value){0});
    late_announce(line->reader, line->batch, &line->event,
                  (is_integer ? REGISTER_INTEGER : REGISTER_FLOAT) +
                      signal_number(line->signals, RD) % 32,
                  0);
}

// Its PC is for the replay to fill in.
static void add_beside_core(struct line *line, uint32_t opcode)
{
    line->event.flags =
        (line->event.flags & ~HAS_OPCODE) | HAS_PC | IS_BESIDE_CORE | (opcode ? HAS_OPCODE : 0);
    line->event.opcode = opcode;
    batch_add(line->batch, line->event);
}

static void add_fpu_line(struct line *line)
{
    if (is_set(line, ACC_Q_HS)) {
        add_beside_core(line, (uint32_t)signal_number(line->signals, OP_IN));
        if (line->reader->needs & RISCV_EFFECTS)
            add_fpu_effects(line);
    } else {
        add_as_text(line);
    }
    if (is_set(line, FPR_WE))
        late_add_result(line->reader, line->batch, &line->event,
                        register_at(line, REGISTER_FLOAT, FPR_WADDR, FPR_WDATA));
}

static void add_loop(struct line *line)
{
    struct signals *signals = line->signals;
    batch_add(
        line->batch,
        (struct event){
            .kind = DASM_LOOP,
            .size = signals->values[IS_OUTER].length == 0 || is_set(line, IS_OUTER),
            .scratch = {signal_number(signals, MAX_INST) + 1,
                        signal_number(signals, MAX_RPT) + signal_number(signals, MAX_ITER) + 1},
        });
    add_beside_core(line, 0);
}

// A line that has no record gets an event too, so that it does not take that of the line before.
static void add_record(const struct line *line, struct text assembly, struct signals *signals)
{
    if (!dasm_needs_listing(line->reader) && !(line->reader->needs & CONTENT_SECTIONS))
        return;
    struct dasm_record *record = arena_allocate(&line->batch->kept_text, sizeof *record);
    line->batch->out_of_memory |= !record;
    bool is_read = record && dasm_record_read(record, &line->event, assembly, signals);
    batch_add_kind(line->batch, DASM_RECORD, 0)->text = is_read ? (const char *)record : NULL;
}

static bool add_line(struct line *line, struct signals *signals, struct text text)
{
    const struct dasm *state = line->reader->state;
    struct dasm_columns columns;
    if (!dasm_read_columns(&line->batch->lines, text, &line->event, &columns))
        return false;
    line->event.hart = state->hart;
    if (columns.dictionary.length == 0) {
        if (batch_line_is_cut(line->batch, text))
            return false;
        add_record(line, columns.assembly, NULL);
        if (line->event.flags & HAS_PC)
            batch_add(line->batch, line->event);
        else
            add_as_text(line);
        return true;
    }
    if (!signals_read(signals, &line->batch->lines, columns.dictionary))
        return false;
    add_record(line, columns.assembly, signals);
    if (signals->source == FROM_CORE)
        return add_core_line(line);
    if (signals->source == FROM_FPU)
        add_fpu_line(line);
    else if (signals->source == FROM_SEQUENCER && is_set(line, CBUF_PUSH))
        add_loop(line);
    else if (signals->source == FROM_ELSEWHERE && !text_starts_with(signals->values[SOURCE], "'") &&
             !signal_value(signals, SOURCE).is_known)
        return false;
    else
        add_as_text(line);
    return true;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    struct signals signals = {0};
    struct line line = {reader, batch, &signals};
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text text = line_index_get(&batch->lines, i);
        size_t count = batch->events.count;
        signals.is_malformed = false;
        if (!add_line(&line, &signals, text) || signals.is_malformed)
            batch_reject_line(batch, count, text);
    }
}

struct survey {
    size_t records;
    bool has_opcodes, has_signals, has_traps;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct event event;
        struct dasm_columns columns;
        if (!dasm_read_columns(head, line_index_get(head, i), &event, &columns))
            continue;
        found.records++;
        found.has_opcodes |= event.flags & HAS_PC && event.flags & HAS_OPCODE;
        found.has_signals |= columns.dictionary.length > 0;
        found.has_traps = found.has_traps || text_find(columns.dictionary, "'exception'");
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    return survey(head).records;
}

static bool open_dasm(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct dasm *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct survey found = survey(head);
    state->hart = riscv_hart_in_name(reader, "hart_", 16);
    reader->isa = ISA_RISCV32;
    reader->sections = &state->sections;
    reader->supplies &= ~((found.has_opcodes ? CONTENT_ASSEMBLY : CONTENT_OPCODES) |
                          (found.has_signals ? 0 : RISCV_EFFECTS | CONTENT_SECTIONS) |
                          (found.has_traps ? 0 : CONTENT_TRAPS));
    return true;
}

static void close_dasm(struct reader *reader)
{
    struct dasm *state = reader->state;
    if (!state)
        return;
    late_results_free(&state->late);
    ssr_free(&state->ssr);
    dasm_decoder_free(&state->decoder);
    free(state->sections.rows.items);
    free(state->sections.figures.items);
    map_free(&state->assembly);
    arena_free(&state->storage);
    buffer_free(&state->draft);
    free(state);
}

const struct format snitch_dasm_format = {
    .name = "snitch-dasm",
    .summary = "the raw trace_hart_*.dasm of Snitch, Spatz and MemPool",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_TIME | CONTENT_CYCLES |
                CONTENT_OPCODES | CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT |
                CONTENT_SECTIONS,
    .has_one_hart = true,
    .habits = {.offloading = SNITCH_OFFLOADING,
               .boot_rom = RISCV_BOOT_ROM,
               .has_late_results = true},
    .detect = detect,
    .open = open_dasm,
    .close = close_dasm,
    .parse = parse,
    .resolve = dasm_replay,
};
