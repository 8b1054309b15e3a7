// The packets of a Cortex-M's ITM and DWT: a header byte, and a little-endian payload.
#pragma once

#include "base/text.h"

enum itm_kind {
    ITM_INVALID, // bytes that are no packet
    ITM_SYNC,
    ITM_OVERFLOW,
    ITM_TIMESTAMP, // `value` is the time since the last; it dates the packets before it
    ITM_PAGE,      // `value` selects the 32 ports that follow
    ITM_PORT_WRITE,
    ITM_EXCEPTION, // `value` is its number
    ITM_SAMPLE,
    ITM_SLEEP,
    ITM_HIDDEN_SAMPLE, // the core was halted, or ran code that may not be traced
    // These three are of a watchpoint.
    ITM_WATCH_PC, // of fewer than four bytes, it only says that there was a match
    ITM_WATCH_ADDRESS,
    ITM_WATCH_VALUE,
    ITM_OTHER, // a profiling counter has wrapped, a global timestamp, or the zeros of an idle line
};

enum itm_action {
    ITM_ENTERS = 1,
    ITM_EXITS,
    ITM_RESUMES,
};

enum {
    ITM_COMPARATORS = 4,
    ITM_PORTS_IN_PAGE = 32,
    ITM_PAGES = 8,
    ITM_EXCEPTIONS = 512,
};

struct itm_packet {
    uint8_t kind;
    uint8_t size;   // of `value`, in bytes
    uint8_t source; // the port, the comparator, or an exception's enum itm_action
    bool is_write;
    uint32_t value;
};

// Takes a packet from the front. False if the bytes end first.
bool itm_take(struct text *bytes, struct itm_packet *packet);
