// The memory accesses of Snitch's stream registers, which no trace shows.
//
// A program gives each of ft0 to ft2 a pattern of addresses and turns streams on. Then a read of
// the register is a load, and a write is a store. Parsing notes these steps as scratch records, and
// ssr_resolve, which runs in order, replaces them by the accesses.
#pragma once

#include "formats/riscv/events.h"
#include "trace/hart_table.h"

enum {
    SSR_LANES = 3,
    SSR_DIMENSIONS = 4,
    SSR_MAX_JOBS = 8, // the hardware takes one while another runs, and the FPU may lag behind both
    SSR_FIRST_SCRATCH = EVENT_FIRST_SCRATCH + 16,
};

struct ssr_pattern {
    uint32_t bounds[SSR_DIMENSIONS], strides[SSR_DIMENSIONS], repeats;
    uint32_t known; // a bit for each configuration word whose value the trace has shown
};

// The streams of one hart. A zeroed one is off.
struct ssr_unit {
    struct ssr_lane {
        struct ssr_pattern pattern; // for the next job
        struct ssr_job {
            struct ssr_pattern pattern;
            uint32_t address, indexes[SSR_DIMENSIONS], uses;
            uint8_t dimensions;
            bool is_known, writes;
        } jobs[SSR_MAX_JOBS];
        unsigned first, count;
        bool is_lost; // until streams are turned off
    } lanes[SSR_LANES];
    bool is_on;
};

// A zeroed one is ready for use.
struct ssr {
    struct hart_table units;
    bool has_warned_of_streams, has_warned_of_dma;
};

// Each of these follows its instruction, and is only for a reader that needs CONTENT_MEMORY.

// `word` is the operand of scfgwi: a register of the configuration, times 32, plus a lane.
void ssr_note_configuration(struct batch *batch, const struct event *instruction, uint64_t word,
                            struct optional_value value);
// A bit for each float register, of which only the first few matter.
void ssr_note_operands(struct batch *batch, const struct event *instruction, uint32_t read,
                       uint32_t written);

// Whether this is scfgwi or scfgw, the only opcodes whose integers matter.
bool ssr_is_configuration(uint32_t opcode);

// A configuration, a switch or a DMA transfer, from an instruction's word or text and the integers
// that it read.
void ssr_note_opcode(struct batch *batch, const struct event *instruction, uint32_t opcode,
                     struct optional_value first, struct optional_value second);
void ssr_note_assembly(struct batch *batch, const struct event *instruction, struct text assembly,
                       struct optional_value first, struct optional_value second);

// The CSR that turns streams on, in the spelling of any disassembler.
bool ssr_is_switch(struct text operand);

void ssr_resolve(struct ssr *ssr, const struct reader *reader, struct batch *batch);
void ssr_free(struct ssr *ssr);
