// Tells which columns of numbers are the fields of a trace port, by how they fit the program. The
// columns may be those of a log, or the signals of a waveform at some clock edges.
#pragma once

#include "formats/retirement.h"

// How well a list of PCs follows the program's code. A zeroed one is empty.
struct flow_fit {
    size_t steps, breaks; // that the instruction before can lead to, and that it cannot
    size_t repeats;       // breaks at which the PC stays, as in a stall
    bool has_previous;
    uint64_t previous_pc;
    struct instruction previous;
};

// What the program has at a PC. `is_code` is false outside its code.
struct code_at {
    uint64_t pc;
    bool is_code;
    struct instruction instruction;
};

struct code_at code_at(const struct program *program, uint64_t pc);

void flow_fit_add(struct flow_fit *fit, const struct code_at *code);

// Interrupts break the flow too, but seldom.
static inline int64_t flow_fit_score(const struct flow_fit *fit)
{
    return (int64_t)fit->steps - 4 * (int64_t)fit->breaks;
}

// A value for each instruction of a run, or an unknown one. `is_flag` tells that a single bit is
// looked for.
typedef const struct optional_value *port_column_reader(void *context, size_t column, bool is_flag);

struct port_table {
    const struct program *program;
    const uint64_t *pcs;
    size_t rows, columns;
    port_column_reader *read; // what it gives is valid until its next call; NULL to pass over
    void *context;
    bool mixes_harts; // so no row need follow from the one before
};

#define PORT_NO_COLUMN SIZE_MAX

// Finds the opcode, and on RISC-V `rd`, `rd_value`, `rd_enable`, `address` and `value`. Of columns
// that fit equally well, the first is taken. False when memory runs out.
bool port_find_fields(const struct port_table *table, size_t columns[PORT_FIELD_COUNT]);
