// Snitch's gen_trace.py, as it was in November 2023 and in April 2026.
#pragma once

#include "formats/snitch/decoder.h"

struct gen_trace_py_arguments {
    const char *trace, *output; // NULL for standard output
    const char *metrics;        // the JSON file, or NULL
    struct dasm_style style;
    bool all_keys, permissive, help;
    // Only of 2026.
    const char *mc_exec, *mc_flags;
    const char *dma_log, *dma_metrics; // or NULL
};

// `status` is the script's exit status, which is 1 for a trace that it gives up on.
bool gen_trace_py(const struct gen_trace_py_arguments *arguments, int *status, struct error *error);

// The "Performance metrics" that end the text, and the same as JSON.
void gen_trace_py_add_trailer(struct buffer *out, const struct dasm_decoder *decoder,
                              bool all_keys);
void gen_trace_py_add_json(struct buffer *out, const struct dasm_decoder *decoder);

// The transfers that the core has started.
struct dma_transfers {
    ARRAY(uint64_t) sizes;
    uint64_t repeats; // as dmrep set them last
};

// False when memory runs out.
bool dma_transfers_note(struct dma_transfers *transfers, const struct dasm_record *record);

// Matches them with the DMA engine's own log, and adds their times and bandwidths as JSON.
bool dma_transfers_add_json(const struct dma_transfers *transfers, const char *log_path,
                            struct buffer *out, struct error *error);
