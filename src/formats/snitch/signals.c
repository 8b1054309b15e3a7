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
    [PC_D] = "pc_d",
    [FPU_OUT_HS] = "fpu_out_hs",
    [FPU_OUT_ACC] = "fpu_out_acc",
    [ACC_WB_READY] = "acc_wb_ready",
    [ACC_QDATA_0] = "acc_qdata_0",
    [ACC_QDATA_1] = "acc_qdata_1",
    [ACC_QDATA_2] = "acc_qdata_2",
    [SRC_FMT] = "src_fmt",
    [DST_FMT] = "dst_fmt",
    [INT_FMT] = "int_fmt",
    [STG_MAX] = "stg_max",
    [STG_MASK] = "stg_mask",
    [REQ_HS] = "req_hs",
    [RSP_HS] = "rsp_hs",
    [OP_MOD] = "op_mod",
    [RND_MODE] = "rnd_mode",
    [VECTORIAL_OP] = "vectorial_op",
    [DCA_OP] = "op",
    [OPERAND_0] = "operand0",
    [OPERAND_1] = "operand1",
    [OPERAND_2] = "operand2",
    [DCA_RESULT] = "result",
};

// A key as it is printed: 'name':
static enum signal signal_named(struct text key)
{
    if (!text_take(&key, "'") || !text_ends_with(key, "':"))
        return SIGNAL_IGNORED;
    key.length -= 2;
    for (enum signal signal = SOURCE; signal < SIGNAL_COUNT; signal++) {
        if (key.start[0] == names[signal][0] && text_is(key, names[signal]))
            return signal;
    }
    return SIGNAL_IGNORED;
}

static enum signal_source source_named(struct text value)
{
    if (text_starts_with(value, "'"))
        return text_is(value, "'SrcSnitch'")   ? FROM_CORE
               : text_is(value, "'SrcFpu'")    ? FROM_FPU
               : text_is(value, "'SrcFpuSeq'") ? FROM_SEQUENCER
                                               : FROM_ELSEWHERE;
    struct optional_value shown = optional_hex(value);
    return shown.is_known && shown.value < FROM_ELSEWHERE ? shown.value : FROM_ELSEWHERE;
}

static bool learn_key(struct key_layout *layout, struct text lead, enum signal signal)
{
    char bytes[2 * sizeof(byte_vector)] = {0}, mask[sizeof bytes] = {0};
    if (layout->count == MAX_KEYS || lead.length > sizeof bytes)
        return false;
    memcpy(bytes, lead.start, lead.length);
    memset(mask, 0xff, lead.length);
    layout->keys[layout->count++] = (struct key){
        {vector_load(bytes), vector_load(bytes + sizeof(byte_vector))},
        {vector_load(mask), vector_load(mask + sizeof(byte_vector))},
        (uint8_t)lead.length,
        signal,
    };
    return true;
}

// Reads the keys one by one, and remembers them for the source's next line.
__attribute__((noinline)) static bool
read_by_name(struct signals *signals, const struct line_index *lines, struct text pairs)
{
    struct key_layout found = {0};
    struct fields fields = fields_of(lines, pairs);
    bool is_learned = true;
    const char *previous_end = pairs.start;
    for (struct text name; (name = fields_next(&fields)).length > 0;) {
        struct text value = fields_next(&fields);
        if (value.length == 0 || !text_starts_with(name, "'") || !text_ends_with(name, "':"))
            return false;
        value.length -= text_ends_with(value, ",");
        enum signal signal = signal_named(name);
        found.values[signal] = value;
        found.bits[signal] = NOT_A_BIT;
        is_learned =
            is_learned && learn_key(&found, text_between(previous_end, value.start), signal);
        previous_end = text_end(value);
    }
    found.count = is_learned ? found.count : 0;
    signals->source = found.values[SOURCE].start ? source_named(found.values[SOURCE]) : FROM_CORE;
    signals->layouts[signals->source] = found;
    signals->values = signals->layouts[signals->source].values;
    signals->bits = signals->layouts[signals->source].bits;
    return true;
}

// Up to the comma before the next blank. Empty if there is no such comma nearby.
static inline struct text value_at(const struct line_index *lines, const char *at)
{
    size_t offset = (size_t)(at - lines->block.start);
    const uint64_t *words = &lines->blanks.items[offset / 64];
    uint64_t blanks = words[0] >> (offset % 64) | words[1] << 1 << (63 - offset % 64);
    size_t length = (size_t)__builtin_ctzll(blanks >> 1 | UINT64_C(1) << 24);
    return (struct text){at, !(blanks & 1) && at[length] == ',' && length < 24 ? length : 0};
}

static inline bool read_like_last(struct key_layout *layout, const struct line_index *lines,
                                  struct text pairs)
{
    const char *at = pairs.start, *end = text_end(pairs);
    byte_vector differences = {0};
    for (const struct key *key = layout->keys; key < layout->keys + layout->count; key++) {
        if (at + key->length >= end)
            return false;
        differences |= ((vector_load(at) ^ key->lead[0]) & key->mask[0]) |
                       ((vector_load(at + sizeof(byte_vector)) ^ key->lead[1]) & key->mask[1]);
        struct text value = {at + key->length, strlen("0x0")};
        // All but the digit's low bit is 0 for "0x0, " and "0x1, ".
        uint64_t rest = (digits_load(value.start, 8) ^ digits_load("0x0, ???", 8)) << 24;
        uint8_t bit = (uint8_t)(rest >> 40);
        if (rest & ~(UINT64_C(1) << 40)) {
            bit = NOT_A_BIT;
            if ((value = value_at(lines, value.start)).length == 0)
                return false;
        }
        layout->bits[key->signal] = bit;
        layout->values[key->signal] = value;
        at = text_end(value);
    }
    return layout->count > 0 && at + strlen(", ") == end && vector_is_zero(differences);
}

FLATTEN bool signals_read(struct signals *signals, const struct line_index *lines,
                          struct text dictionary)
{
    if (!text_take(&dictionary, "{") || !text_ends_with(dictionary, "}"))
        return false;
    dictionary.length--;
    const size_t lead = strlen("'source': ");
    if (dictionary.length > lead && same_bytes(dictionary.start, "'source': \0\0\0\0\0", lead)) {
        signals->source = source_named(value_at(lines, dictionary.start + lead));
        struct key_layout *layout = &signals->layouts[signals->source];
        signals->values = layout->values;
        signals->bits = layout->bits;
        if (read_like_last(layout, lines, dictionary))
            return true;
    }
    return read_by_name(signals, lines, dictionary);
}
