// The dictionary that ends each line of a raw Snitch trace: {'source': 0x0, 'stall': 0x1, ... }
//
// Its keys and their order differ between versions. Many signals are valid only while another is
// set, as `writeback` with `write_rd`.
#pragma once

#include "formats/riscv/events.h"

enum signal {
    SIGNAL_IGNORED,
    SOURCE,
    // The core.
    STALL,
    EXCEPTION,
    RS1,
    RS2,
    RD,
    IS_LOAD,
    IS_STORE,
    IS_BRANCH,
    PC_D,
    OPA,
    OPB,
    OPA_SELECT,
    OPB_SELECT,
    WRITE_RD,
    CSR_ADDR,
    WRITEBACK,
    GPR_RDATA_1,
    LS_SIZE,
    LD_RESULT_32,
    LSU_RD,
    RETIRE_LOAD,
    ALU_RESULT,
    LS_AMO,
    RETIRE_ACC,
    ACC_PID,
    ACC_PDATA_32,
    FPU_OFFLOAD,
    IS_SEQ_INSN,
    // The FPU, which also has some of the above.
    ACC_Q_HS,
    LSU_Q_HS,
    OP_IN,
    RS3,
    OP_SEL_0,
    OP_SEL_1,
    OP_SEL_2,
    OP_0,
    OP_1,
    OP_2,
    USE_FPU,
    FPU_IN_RD,
    FPU_IN_ACC,
    LSU_QADDR,
    FPR_WADDR,
    FPR_WDATA,
    FPR_WE,
    FPU_OUT_HS,
    FPU_OUT_ACC,
    ACC_WB_READY,
    ACC_QDATA_0,
    ACC_QDATA_1,
    ACC_QDATA_2,
    SRC_FMT,
    DST_FMT,
    INT_FMT,
    // The sequencer.
    CBUF_PUSH,
    IS_OUTER,
    MAX_INST,
    MAX_RPT,
    MAX_ITER,
    STG_MAX,
    STG_MASK,
    // The FPU when it is lent to the outside, which also has the formats.
    REQ_HS,
    RSP_HS,
    DCA_OP,
    OP_MOD,
    RND_MODE,
    VECTORIAL_OP,
    OPERAND_0,
    OPERAND_1,
    OPERAND_2,
    DCA_RESULT,
    SIGNAL_COUNT,
};

enum signal_source {
    FROM_CORE,
    FROM_FPU,
    FROM_SEQUENCER,
    FROM_ELSEWHERE,
    SOURCE_COUNT,
};

enum {
    MAX_KEYS = 48, // that are remembered
    NOT_A_BIT = 2,
};

// A zeroed one is ready for the first line of a block.
struct signals {
    enum signal_source source;
    bool is_malformed;         // a value that has been asked for is no number
    const struct text *values; // by signal; empty where the line has no such key
    const uint8_t *bits;       // likewise: the value, or NOT_A_BIT. Most are 0 or 1.
    // The keys of the last line of each source. The next one nearly always has the same, so that
    // names are compared and not looked up.
    struct key_layout {
        struct text values[SIGNAL_COUNT];
        uint8_t bits[SIGNAL_COUNT];
        struct key {
            byte_vector lead[2], mask[2]; // all from the end of the value before: ", 'name': "
            uint8_t length, signal;
        } keys[MAX_KEYS];
        size_t count;
    } layouts[SOURCE_COUNT];
};

// False unless the dictionary is whole.
bool signals_read(struct signals *signals, const struct line_index *lines, struct text dictionary);

static inline struct optional_value signal_value(struct signals *signals, enum signal signal)
{
    struct optional_value shown = optional_hex(signals->values[signal]);
    signals->is_malformed |= shown.is_malformed && signals->values[signal].length > 0;
    return shown;
}

// 0 for a signal that is absent or undefined.
static inline uint64_t signal_number(struct signals *signals, enum signal signal)
{
    if (signals->bits[signal] != NOT_A_BIT)
        return signals->bits[signal];
    struct optional_value shown = signal_value(signals, signal);
    return shown.is_known ? shown.value : 0;
}

// For the signals that newer tracers print by name.
static inline bool signal_is(struct signals *signals, enum signal signal, uint64_t number,
                             const char *quoted_name)
{
    if (signals->bits[signal] == NOT_A_BIT && text_starts_with(signals->values[signal], "'"))
        return text_is(signals->values[signal], quoted_name);
    return signal_number(signals, signal) == number &&
           (number != 0 || signal_value(signals, signal).is_known);
}
