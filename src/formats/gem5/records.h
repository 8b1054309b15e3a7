// What each line of gem5's Exec trace says:
//     TICK: CPU: A0 T0 : 0xPC @SYMBOL+OFFSET. UPC : DISASSEMBLY : CLASS :  D=DATA A=ADDRESS
//
// Whether a micro-op begins an instruction depends on the lines before it, so parsing gives
// records, which travel in a batch's events, and resolving completes them.
#pragma once

#include "trace/format.h"

// Parsing also gives ordinary events, which lack their hart; effects also lack their PC.
enum gem5_record_kind {
    GEM5_STREAM = EVENT_FIRST_SCRATCH, // text: the CPU of the records that follow; hart: its thread
    GEM5_SYMBOL,         // text, and value: the offset; where the next line is, which has no PC
    GEM5_NAME,           // the same for a line that has its PC, which is here too
    GEM5_FIRST_MICRO_OP, // as an instruction
    GEM5_MICRO_OP,
};

struct gem5_line {
    bool has_tick, has_pc, is_micro_op;
    uint64_t tick, thread, pc, micro_pc;
    struct text cpu, symbol, rest; // the symbol with its offset; the rest from the disassembly on
};

// False if the line is not one of an instruction or a micro-op.
bool gem5_parse_line(const struct line_index *lines, struct text text, struct gem5_line *line);

void gem5_parse(const struct reader *reader, struct batch *batch);
