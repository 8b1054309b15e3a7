// A line of a raw Snitch trace as numbers: what its text and the metrics are made from.
//
// A field holds something only if the flag that guards it is set.
#pragma once

#include "formats/snitch/sequencer.h"
#include "formats/snitch/signals.h"

enum dasm_kind {
    DASM_PLAIN, // a line without signals
    DASM_CORE,
    DASM_FPU,
    DASM_SEQUENCER,
    DASM_LENT_FPU, // direct compute access: the FPU works for the outside
};

enum dasm_flag {
    DASM_ISSUES = 1 << 0, // an instruction runs, and the line shows its PC
    DASM_LOADS = 1 << 1,
    DASM_STORES = 1 << 2,
    DASM_WRITES = 1 << 3,       // a register: the core's `rd`, or the FPU's `written`
    DASM_IS_UNDEFINED = 1 << 4, // a value that matters has X or Z digits
    // The core.
    DASM_OFFLOADS = 1 << 5,
    DASM_OFFLOADS_FREP = 1 << 6,
    DASM_TRAPS = 1 << 7,
    DASM_JUMPS = 1 << 8,
    DASM_READS_A = 1 << 9,
    DASM_READS_B = 1 << 10,
    DASM_READS_CSR = 1 << 11,
    DASM_BRANCHES = 1 << 12,
    DASM_IS_ATOMIC = 1 << 13,      // it loads and stores
    DASM_IS_CONDITIONAL = 1 << 14, // it only stores, though it is shown as a load
    DASM_RETIRES_LOAD = 1 << 15,
    DASM_RETIRES_ACC = 1 << 16,
    // The FPU.
    DASM_COMPUTES = 1 << 17, // it starts an operation whose result goes to `destination`
    DASM_COMPLETES = 1 << 18,
    DASM_IS_STORE = 1 << 19,      // also before the request is made
    DASM_WRITES_RESULT = 1 << 20, // of an operation, not of a load
    DASM_WRITES_MOVED = 1 << 21,  // a value from the core
    // For the decoder to set.
    DASM_IS_SILENT = 1 << 22, // there is nothing to print
    DASM_SHOWS_TIME = 1 << 23,
};

enum {
    DASM_OPERANDS = 3,
    DASM_NO_OPERAND = 0xff,
    DASM_INTEGER_OPERAND = 0xfe,
};

// How bits are to be read. A format is the FPU's number for it, or for an integer log2 of its size.
struct lane_format {
    uint8_t format, lanes;
    bool is_integer;
};

struct dasm_core {
    uint32_t a, b, address, stored, written, loaded, accelerated, next_pc;
    uint16_t csr;
    uint8_t rs1, rs2, rd, size, loaded_register, accelerated_register;
};

struct dasm_fpu {
    uint64_t operands[DASM_OPERANDS], result;
    uint32_t address;
    uint8_t registers[DASM_OPERANDS]; // or one of the two marks above
    uint8_t destination_operands;     // a bit for each that is read from the destination
    uint8_t source_format, destination_format, integer_format;
    uint8_t source_lanes, destination_lanes; // 1, unless the caller knows the mnemonic
    uint8_t rd, destination, written, size;
    uint8_t operation, modifier, rounding; // of DASM_LENT_FPU
    bool is_vector;
    // For the decoder to set.
    struct lane_format result_format;
    struct loop_round round;
};

struct dasm_loop {
    struct repetition repetition;
    uint32_t stagger_mask, stagger_count;
};

struct dasm_record {
    uint64_t time, cycle;
    struct text assembly; // as the line has it, with the blanks after it
    uint32_t pc, word;
    uint32_t flags;
    uint8_t kind;
    char privilege;
    bool has_pc, has_word;
    union {
        struct dasm_core core;
        struct dasm_fpu fpu;
        struct dasm_loop loop;
    };
};

// The parts of a line that an event has no place for. The dictionary may be empty.
struct dasm_columns {
    struct text assembly, dictionary;
};

// Makes an instruction of a line, with a PC only if the line's is a number. False if it is no line
// of a raw trace.
bool dasm_read_columns(const struct line_index *lines, struct text line, struct event *event,
                       struct dasm_columns *columns);

// `signals` is NULL for a line without any. False if they are of no known source.
bool dasm_record_read(struct dasm_record *record, const struct event *line, struct text assembly,
                      struct signals *signals);

// The format of a float that is loaded or stored, from log2 of its size.
static inline uint8_t dasm_format_of_size(unsigned size)
{
    return (uint8_t) "\3\2\0\1"[size & 3];
}

// What the FPU can do for the outside.
struct lent_operation {
    const char *name;
    uint8_t operands; // a bit for each
    bool reads_integer, gives_integer;
};

const struct lent_operation *dasm_lent_operation(const struct dasm_fpu *fpu);
struct lane_format dasm_lent_format(const struct dasm_fpu *fpu, bool is_integer, uint8_t format);
