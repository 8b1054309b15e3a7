#include "formats/snitch/record.h"

enum {
    FLOAT_FORMATS = 6
};

FLATTEN bool dasm_read_columns(const struct line_index *lines, struct text line,
                               struct event *event, struct dasm_columns *columns)
{
    struct fields fields = fields_of(lines, line);
    struct text time = fields_next(&fields), cycle = fields_next(&fields),
                pc = fields_next(&fields);
    *event = (struct event){.kind = EVENT_INSTRUCTION, .size = 4, .flags = HAS_TIME | HAS_CYCLE};
    if (pc.length == 1 && riscv_privilege_of(pc.start[0])) {
        event->privilege = riscv_privilege_of(pc.start[0]);
        pc = fields_next(&fields);
    }
    if (!field_decimal(time, &event->time) || !field_decimal(cycle, &event->cycle) ||
        pc.length != 10 || pc.start[0] != '0' || (pc.start[1] | 0x20) != 'x')
        return false;
    struct text rest = text_between(text_end(pc), text_end(line));
    const char *mark = memchr(rest.start, '#', rest.length);
    struct text assembly = text_trim(mark ? text_between(rest.start, mark) : rest);
    struct text *dictionary = &columns->dictionary;
    columns->assembly = text_between(assembly.start, mark ? mark : text_end(line));
    *dictionary = text_between(mark ? mark : text_end(line), text_end(line));
    text_take(dictionary, "#;");
    *dictionary = text_trim(*dictionary);

    struct optional_value address = optional_hex(pc);
    event->flags |= address.is_known ? HAS_PC : 0;
    event->pc = address.is_known ? address.value : 0;
    event_set_text(event, line);
    event->printed_time = span_of(line, time);
    event->body = span_of(line, pc).start;
    uint64_t word;
    if (!take_in_any_case(&assembly, "DASM(")) {
        event->assembly = span_of(line, assembly);
        return mark ? text_starts_with(*dictionary, "{") : event->privilege && assembly.length > 0;
    }
    // The digits of an undefined opcode are x or z.
    if (!text_ends_with(assembly, ")") || assembly.length > strlen("0123456789abcdef)"))
        return false;
    if (text_take_hex(&assembly, &word) && assembly.length == 1 && word != 0) {
        event->flags |= HAS_OPCODE;
        event->opcode = (uint32_t)word;
    }
    return true;
}

struct reading {
    struct signals *signals;
    struct dasm_record *record;
};

static inline bool is_high(struct reading from, enum signal signal)
{
    return signal_number(from.signals, signal) != 0;
}

static inline uint32_t flag_if(struct reading from, enum signal signal, enum dasm_flag flag)
{
    return is_high(from, signal) ? flag : 0;
}

static inline uint8_t register_in(struct reading from, enum signal signal)
{
    return (uint8_t)(signal_number(from.signals, signal) % 32);
}

static inline uint64_t data_in(struct reading from, enum signal signal)
{
    if (from.signals->bits[signal] != NOT_A_BIT)
        return from.signals->bits[signal];
    struct optional_value shown = signal_value(from.signals, signal);
    from.record->flags |= optional_is_undefined(shown) ? DASM_IS_UNDEFINED : 0;
    return shown.is_known ? shown.value : 0;
}

static inline bool selects_register(struct reading from, enum signal signal)
{
    return text_starts_with(from.signals->values[signal], "'Reg") ||
           signal_is(from.signals, signal, 1, "");
}

static uint32_t read_core_access(struct reading from, struct dasm_core *core)
{
    enum {
        LOAD_RESERVED = 10,
        STORE_CONDITIONAL = 11
    };
    uint32_t flags = is_high(from, IS_LOAD)    ? DASM_LOADS
                     : is_high(from, IS_STORE) ? DASM_STORES
                                               : flag_if(from, IS_BRANCH, DASM_BRANCHES);
    if (!flags)
        return 0;
    core->address = (uint32_t)data_in(from, ALU_RESULT);
    core->size = signal_number(from.signals, LS_SIZE) & 3;
    if (flags == DASM_STORES)
        core->stored = (uint32_t)data_in(from, GPR_RDATA_1);
    uint64_t atomic = flags == DASM_LOADS ? signal_number(from.signals, LS_AMO) : 0;
    if (atomic != 0 && atomic != LOAD_RESERVED)
        flags |= atomic == STORE_CONDITIONAL ? DASM_IS_CONDITIONAL : DASM_IS_ATOMIC;
    return flags;
}

static uint32_t read_core_instruction(struct reading from, struct dasm_core *core)
{
    enum {
        A_CSR = 8
    };
    uint32_t flags = DASM_ISSUES | read_core_access(from, core);
    core->rs1 = register_in(from, RS1);
    core->rs2 = register_in(from, RS2);
    core->rd = register_in(from, RD);
    if (core->rs1 && selects_register(from, OPA_SELECT)) {
        flags |= DASM_READS_A;
        core->a = (uint32_t)data_in(from, OPA);
    }
    if (core->rs2 && selects_register(from, OPB_SELECT)) {
        flags |= DASM_READS_B;
    } else if (signal_is(from.signals, OPB_SELECT, A_CSR, "'Csr'")) {
        flags |= DASM_READS_CSR;
        core->csr = signal_number(from.signals, CSR_ADDR) % 4096;
    }
    if (flags & (DASM_READS_B | DASM_READS_CSR))
        core->b = (uint32_t)data_in(from, OPB);
    if (core->rd && is_high(from, WRITE_RD)) {
        flags |= DASM_WRITES;
        core->written = (uint32_t)data_in(from, WRITEBACK);
    }
    return flags;
}

static uint32_t read_core(struct reading from, struct dasm_core *core)
{
    uint32_t flags = flag_if(from, FPU_OFFLOAD, DASM_OFFLOADS);
    if (flags)
        flags |= flag_if(from, IS_SEQ_INSN, DASM_OFFLOADS_FREP);
    if (!is_high(from, STALL)) {
        if (!flags)
            flags = read_core_instruction(from, core);
        flags |= flag_if(from, EXCEPTION, DASM_TRAPS);
        core->next_pc = (uint32_t)data_in(from, PC_D);
        if (from.signals->values[PC_D].length > 0 && core->next_pc != from.record->pc + 4)
            flags |= DASM_JUMPS;
    }
    if (is_high(from, RETIRE_LOAD) && (core->loaded_register = register_in(from, LSU_RD))) {
        flags |= DASM_RETIRES_LOAD;
        core->loaded = (uint32_t)data_in(from, LD_RESULT_32);
    }
    if (is_high(from, RETIRE_ACC) && (core->accelerated_register = register_in(from, ACC_PID))) {
        flags |= DASM_RETIRES_ACC;
        core->accelerated = (uint32_t)data_in(from, ACC_PDATA_32);
    }
    return flags;
}

static void read_formats(struct reading from, struct dasm_fpu *fpu)
{
    fpu->source_format = signal_number(from.signals, SRC_FMT) % FLOAT_FORMATS;
    fpu->destination_format = signal_number(from.signals, DST_FMT) % FLOAT_FORMATS;
    fpu->integer_format = signal_number(from.signals, INT_FMT) & 3;
    fpu->source_lanes = fpu->destination_lanes = 1;
}

static uint32_t read_fpu_instruction(struct reading from, struct dasm_fpu *fpu)
{
    enum {
        FROM_THE_CORE = 1
    };
    static const enum signal selected[] = {[2] = RS1, RS2, RS3, RS1, RD};
    uint32_t flags = DASM_ISSUES | flag_if(from, IS_STORE, DASM_IS_STORE);
    read_formats(from, fpu);
    for (int i = 0; i < DASM_OPERANDS; i++) {
        uint64_t select = signal_number(from.signals, OP_SEL_0 + i);
        if (select == 0 || select >= COUNT_OF(selected)) {
            fpu->registers[i] = DASM_NO_OPERAND;
        } else if (select == FROM_THE_CORE) {
            fpu->registers[i] = DASM_INTEGER_OPERAND;
            fpu->operands[i] = data_in(from, ACC_QDATA_0 + i);
        } else {
            fpu->registers[i] = register_in(from, selected[select]);
            fpu->destination_operands |= (selected[select] == RD) << i;
            fpu->operands[i] = data_in(from, OP_0 + i);
        }
    }
    if (is_high(from, USE_FPU) && !is_high(from, FPU_IN_ACC)) {
        flags |= DASM_COMPUTES;
        fpu->destination = register_in(from, FPU_IN_RD);
    }
    if (is_high(from, LSU_Q_HS)) {
        flags |= flag_if(from, IS_LOAD, DASM_LOADS) | flag_if(from, IS_STORE, DASM_STORES);
        fpu->rd = register_in(from, RD);
        fpu->size = signal_number(from.signals, LS_SIZE) & 3;
        fpu->address = (uint32_t)data_in(from, LSU_QADDR);
    }
    return flags;
}

static uint32_t read_fpu(struct reading from, struct dasm_fpu *fpu)
{
    uint32_t flags = is_high(from, ACC_Q_HS) ? read_fpu_instruction(from, fpu) : 0;
    flags |= flag_if(from, FPU_OUT_HS, DASM_COMPLETES);
    if (!is_high(from, FPR_WE))
        return flags;
    fpu->written = register_in(from, FPR_WADDR);
    fpu->result = data_in(from, FPR_WDATA);
    if (flags & DASM_COMPLETES && !is_high(from, FPU_OUT_ACC))
        flags |= DASM_WRITES_RESULT;
    if (flags & DASM_ISSUES)
        flags |= flag_if(from, ACC_WB_READY, DASM_WRITES_MOVED);
    return flags | DASM_WRITES;
}

static uint32_t read_loop(struct reading from, struct dasm_loop *loop)
{
    struct signals *signals = from.signals;
    *loop = (struct dasm_loop){
        .repetition = {(uint32_t)signal_number(signals, MAX_INST) + 1,
                       (uint32_t)(signal_number(signals, MAX_RPT) +
                                  signal_number(signals, MAX_ITER) + 1),
                       signals->values[IS_OUTER].length == 0 || is_high(from, IS_OUTER)},
        .stagger_mask = (uint32_t)signal_number(signals, STG_MASK),
        .stagger_count = (uint32_t)signal_number(signals, STG_MAX) + 1,
    };
    return flag_if(from, CBUF_PUSH, DASM_ISSUES);
}

static uint32_t read_lent_fpu(struct reading from, struct dasm_fpu *fpu)
{
    uint32_t flags = flag_if(from, REQ_HS, DASM_COMPUTES) | flag_if(from, RSP_HS, DASM_WRITES);
    read_formats(from, fpu);
    fpu->operation = (uint8_t)signal_number(from.signals, DCA_OP);
    fpu->modifier = (uint8_t)signal_number(from.signals, OP_MOD);
    fpu->rounding = signal_number(from.signals, RND_MODE) & 7;
    fpu->is_vector = is_high(from, VECTORIAL_OP);
    for (int i = 0; i < DASM_OPERANDS && flags & DASM_COMPUTES; i++)
        fpu->operands[i] = data_in(from, OPERAND_0 + i);
    fpu->result = flags & DASM_WRITES ? data_in(from, DCA_RESULT) : 0;
    return flags;
}

FLATTEN bool dasm_record_read(struct dasm_record *record, const struct event *line,
                              struct text assembly, struct signals *signals)
{
    *record = (struct dasm_record){
        .time = line->time,
        .cycle = line->cycle,
        .assembly = assembly,
        .pc = (uint32_t)line->pc,
        .word = line->opcode,
        .privilege = line->privilege,
        .has_pc = line->flags & HAS_PC,
        .has_word = line->assembly.length == 0,
    };
    struct reading from = {signals, record};
    uint32_t flags;
    if (!signals) {
        flags = DASM_ISSUES;
    } else if (signals->source == FROM_CORE) {
        record->kind = DASM_CORE;
        flags = read_core(from, &record->core);
    } else if (signals->source == FROM_FPU) {
        record->kind = DASM_FPU;
        flags = read_fpu(from, &record->fpu);
    } else if (signals->source == FROM_SEQUENCER) {
        record->kind = DASM_SEQUENCER;
        flags = read_loop(from, &record->loop);
    } else if (signals->values[REQ_HS].length > 0) {
        record->kind = DASM_LENT_FPU;
        flags = read_lent_fpu(from, &record->fpu);
    } else {
        return false;
    }
    record->flags |= flags;
    return true;
}

const struct lent_operation *dasm_lent_operation(const struct dasm_fpu *fpu)
{
    static const struct lent_operation operations[] = {
        {"FMADD", 7},
        {"FNMSUB", 7},
        {"ADD", 6},
        {"MUL", 3},
        {"DIV", 3},
        {"SQRT", 1},
        {"SGNJ", 3},
        {"MINMAX", 3},
        {"CMP", 3},
        {"CLASSIFY", 1},
        {"F2F", 1},
        {"F2I", 1, .gives_integer = true},
        {"I2F", 1, .reads_integer = true},
        {"CPKAB", 7},
        {"CPKCD", 7},
        {"SDOTP", 7},
        {"EXVSUM", 7},
        {"VSUM", 7},
    };
    static const struct lent_operation unknown = {"unknown"};
    return fpu->operation < COUNT_OF(operations) ? &operations[fpu->operation] : &unknown;
}

struct lane_format dasm_lent_format(const struct dasm_fpu *fpu, bool is_integer, uint8_t format)
{
    static const uint8_t float_lanes[FLOAT_FORMATS] = {2, 1, 4, 8, 4, 8};
    uint8_t lanes = is_integer ? 8 >> fpu->integer_format : float_lanes[format];
    return (struct lane_format){is_integer ? fpu->integer_format : format,
                                fpu->is_vector ? lanes : 1, is_integer};
}
