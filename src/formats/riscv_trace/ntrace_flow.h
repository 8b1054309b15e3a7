// Follows N-Trace's messages through the program.
#pragma once

#include "formats/riscv_trace/decoder.h"

enum ntrace_setting {
    NTRACE_SOURCE_BITS,
    NTRACE_EXTENDS_ADDRESSES,
    NTRACE_ALL_JUMPS,
    NTRACE_TIMESTAMPS,
    NTRACE_SETTING_COUNT
};

enum {
    NTRACE_STATE_SIZE = 256
};

void ntrace_decode(struct decoder *decoder);
