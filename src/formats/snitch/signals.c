#include "formats/snitch/signals.h"

static const char *const names[SIGNAL_COUNT] = {
    [SOURCE] = "source",
    [STALL] = "stall",
    [EXCEPTION] = "exception",
    [RS1] = "rs1",
    [RS2] = "rs2",
    [RD] = "rd",
    [IS_LOAD] = "is_load",
    [IS_STORE] = "is_store",
    [IS_BRANCH] = "is_branch",
    [OPA] = "opa",
    [OPB] = "opb",
    [OPA_SELECT] = "opa_select",
    [OPB_SELECT] = "opb_select",
    [WRITE_RD] = "write_rd",
    [CSR_ADDR] = "csr_addr",
    [WRITEBACK] = "writeback",
    [GPR_RDATA_1] = "gpr_rdata_1",
    [LS_SIZE] = "ls_size",
    [LD_RESULT_32] = "ld_result_32",
    [LSU_RD] = "lsu_rd",
    [RETIRE_LOAD] = "retire_load",
    [ALU_RESULT] = "alu_result",
    [LS_AMO] = "ls_amo",
    [RETIRE_ACC] = "retire_acc",
    [ACC_PID] = "acc_pid",
    [ACC_PDATA_32] = "acc_pdata_32",
    [FPU_OFFLOAD] = "fpu_offload",
    [IS_SEQ_INSN] = "is_seq_insn",
    [ACC_Q_HS] = "acc_q_hs",
    [LSU_Q_HS] = "lsu_q_hs",
    [OP_IN] = "op_in",
    [RS3] = "rs3",
    [OP_SEL_0] = "op_sel_0",
    [OP_SEL_1] = "op_sel_1",
    [OP_SEL_2] = "op_sel_2",
    [OP_0] = "op_0",
    [OP_1] = "op_1",
    [OP_2] = "op_2",
    [USE_FPU] = "use_fpu",
    [FPU_IN_RD] = "fpu_in_rd",
    [FPU_IN_ACC] = "fpu_in_acc",
    [LSU_QADDR] = "lsu_qaddr",
    [FPR_WADDR] = "fpr_waddr",
    [FPR_WDATA] = "fpr_wdata",
    [FPR_WE] = "fpr_we",
    [CBUF_PUSH] = "cbuf_push",
    [IS_OUTER] = "is_outer",
    [MAX_INST] = "max_inst",
    [MAX_RPT] = "max_rpt",
    [MAX_ITER] = "max_iter",
};

// A key as it is printed: 'name':
static enum signal signal_named(struct text key)
{
    if (!text_take(&key, "'") || !text_ends_with(key, "':"))
        return SIGNAL_IGNORED;
    key.length -= 2;
    for (enum signal signal = SOURCE; signal < SIGNAL_COUNT; signal++) {
        if (text_is(key, names[signal]))
            return signal;
    }
    return SIGNAL_IGNORED;
}

// text_equals for two fields of a padded block, without a call where they are short.
static inline bool is_same_key(struct text a, struct text b)
{
    if (a.length != b.length || a.length > sizeof(byte_vector))
        return text_equals(a, b);
    const byte_vector places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vector_is_all_true((byte_vector)((vector_load(a.start) == vector_load(b.start)) |
                                            (places >= (uint8_t)a.length)));
}

static enum signal_source source_of(const struct signals *signals)
{
    return signal_is(signals, SOURCE, 0, "'SrcSnitch'")   ? FROM_CORE
           : signal_is(signals, SOURCE, 1, "'SrcFpu'")    ? FROM_FPU
           : signal_is(signals, SOURCE, 2, "'SrcFpuSeq'") ? FROM_SEQUENCER
                                                          : FROM_ELSEWHERE;
}

bool signals_read(struct signals *signals, const struct line_index *lines, struct text dictionary)
{
    if (!text_take(&dictionary, "{") || !text_ends_with(dictionary, "}"))
        return false;
    dictionary.length--;
    memset(signals->values, 0, sizeof signals->values);
    struct fields fields = fields_of(lines, dictionary);
    signals->source = FROM_CORE;
    struct key *keys = signals->keys[FROM_CORE];
    for (size_t place = 0;; place++) {
        struct text name = fields_next(&fields), value = fields_next(&fields);
        if (value.length == 0)
            return name.length == 0;
        struct key *key = &keys[place % MAX_KEYS];
        if (!is_same_key(key->text, name))
            *key = (struct key){name, signal_named(name)};
        value.length -= text_ends_with(value, ",");
        signals->values[key->signal] = value;
        if (key->signal == SOURCE) {
            signals->source = source_of(signals);
            keys = signals->keys[signals->source];
        }
    }
}
