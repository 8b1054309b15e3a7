// The messages of RISC-V N-Trace, which is a subset of Nexus (IEEE-ISTO 5001).
//
// A byte has six bits of data above two that mark the end of a field or of the message. A message
// is its TCODE, the source, some fixed fields, the variable fields and perhaps a timestamp.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ntrace_code {
    NTRACE_OWNERSHIP = 2,
    NTRACE_DIRECT_BRANCH = 3,
    NTRACE_INDIRECT_BRANCH = 4,
    NTRACE_DATA = 7, // what a program prints
    NTRACE_ERROR = 8,
    NTRACE_SYNC = 9,
    NTRACE_DIRECT_BRANCH_SYNC = 11,
    NTRACE_INDIRECT_BRANCH_SYNC = 12,
    NTRACE_RESOURCE_FULL = 27,
    NTRACE_INDIRECT_HISTORY = 28,
    NTRACE_INDIRECT_HISTORY_SYNC = 29,
    NTRACE_REPEAT_BRANCH = 30,
    NTRACE_CORRELATION = 33,
    NTRACE_EVENT = 34, // SiFive's in-circuit trace
    NTRACE_EVENT_SYNC = 35,
};

enum ntrace_resource {
    NTRACE_FULL_COUNT = 0,
    NTRACE_FULL_HISTORY = 1,
    NTRACE_REPEATED_HISTORY = 2,
    NTRACE_NOT_TAKEN_RUN = 8, // SiFive's, as the next
    NTRACE_TAKEN_RUN = 9,
};

enum {
    NTRACE_MAX_LENGTH = 128,
    NTRACE_MAX_FIELDS = 4,
};

struct ntrace_message {
    uint8_t code;
    uint8_t reason; // the fixed field of four bits: SYNC, RCODE, EVCODE or ETYPE
    uint8_t type;   // that of two: B-TYPE or CDF
    bool is_known;  // else only `code` is set
    bool has_stamp;
    uint8_t address_bits; // how many the second field was sent with
    uint16_t source;
    // Most have I-CNT, an address and HIST, in this order.
    uint64_t fields[NTRACE_MAX_FIELDS], stamp;
    const char *fault; // why the bytes are no message, or NULL
};

// Between messages: a port's idle byte, and the part of a buffer that was never written.
static inline bool ntrace_is_idle(uint8_t byte)
{
    return byte == 0xff || byte == 0;
}

static inline bool ntrace_is_sync(unsigned code)
{
    return code == NTRACE_SYNC || code == NTRACE_DIRECT_BRANCH_SYNC ||
           code == NTRACE_INDIRECT_BRANCH_SYNC || code == NTRACE_INDIRECT_HISTORY_SYNC;
}

// Reads the message at the front, and returns its length: 0 if the bytes end before it does.
size_t ntrace_parse(const uint8_t *bytes, size_t size, unsigned source_bits,
                    struct ntrace_message *message);
