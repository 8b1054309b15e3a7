// Follows the records of a raw Snitch trace in order. It finds what a line alone does not tell,
// such as the PC of an FPU instruction and the format of a result, and counts the metrics.
#pragma once

#include "formats/snitch/metrics.h"
#include "formats/snitch/record.h"

// The choices of gen_trace.py. A zeroed style is the default of its version of 2023.
struct dasm_style {
    bool is_2026;
    bool shows_offloads, has_signed_addresses;
};

// The results that one register waits for, the oldest first.
struct awaited_results {
    ARRAY(struct awaited_result {
        uint64_t cycle;
        struct lane_format format;
    })
    list;
    size_t first;
};

// A zeroed one is ready.
struct dasm_decoder {
    struct dasm_style style;
    struct sequencer sequencer;
    struct awaited_results integers[32], floats[32], lent;
    ARRAY(struct snitch_section) sections;
    size_t fpu_section; // of the FPU's latest instruction
    bool has_line, shows_fpu;
    uint64_t time, cycle; // of the latest line that is not silent
};

enum dasm_verdict {
    DASM_FITS,
    DASM_STRAY_RESULT, // no instruction that the trace shows was waiting for it
    DASM_STRAY_ISSUE,  // the trace does not show the core handing it over; it gets no PC
    DASM_NO_MEMORY,
};

// Completes the record.
enum dasm_verdict dasm_decode(struct dasm_decoder *decoder, struct dasm_record *record);

// Ends the last section, if there is any.
void dasm_decoder_finish(struct dasm_decoder *decoder);

// Whether an instruction or a result is still under way.
bool dasm_decoder_is_busy(const struct dasm_decoder *decoder);

void dasm_decoder_free(struct dasm_decoder *decoder);
