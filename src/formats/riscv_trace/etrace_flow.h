// Follows E-Trace's packets through the program.
#pragma once

#include "formats/riscv_trace/decoder.h"

struct etrace_state {
    bool is_aligned;              // the next byte begins a packet
    unsigned nulls;               // bytes just before it, while it is not
    bool has_skipped, has_misfit; // since it was last aligned, and since the last start packet
};

void etrace_decode(struct decoder *decoder);
