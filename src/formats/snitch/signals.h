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
    // The sequencer.
    CBUF_PUSH,
    IS_OUTER,
    MAX_INST,
    MAX_RPT,
    MAX_ITER,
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
    MAX_KEYS = 64 // that are remembered
};

// A zeroed one is ready for the first line of a block.
struct signals {
    enum signal_source source;
    struct text values[SIGNAL_COUNT]; // empty where the line has no such key
    // What stood at each place in the last line of the same source, so that names are seldom looked
    // up.
    struct key {
        struct text text;
        enum signal signal;
    } keys[SOURCE_COUNT][MAX_KEYS];
};

// False unless the dictionary is whole.
bool signals_read(struct signals *signals, const struct line_index *lines, struct text dictionary);

static inline struct optional_value signal_value(const struct signals *signals, enum signal signal)
{
    return optional_hex(signals->values[signal]);
}

// 0 for a signal that is absent or undefined.
static inline uint64_t signal_number(const struct signals *signals, enum signal signal)
{
    struct optional_value shown = signal_value(signals, signal);
    return shown.is_known ? shown.value : 0;
}

// For the signals that newer tracers print by name.
static inline bool signal_is(const struct signals *signals, enum signal signal, uint64_t number,
                             const char *quoted_name)
{
    struct optional_value shown = signal_value(signals, signal);
    return shown.is_known ? shown.value == number : text_is(signals->values[signal], quoted_name);
}
