// The packets of RISC-V E-Trace: the framing around them, and their fields.
#pragma once

#include "formats/riscv_trace/decoder.h"

enum etrace_setting {
    ETRACE_FRAMING,
    ETRACE_SOURCE_BITS,
    ETRACE_TIMESTAMP_BYTES,
    ETRACE_TYPE_BITS,
    ETRACE_ADDRESS_BITS,
    ETRACE_LSB,
    ETRACE_PRIVILEGE_BITS,
    ETRACE_TIME_BITS,
    ETRACE_CONTEXT_BITS,
    ETRACE_CAUSE_BITS,
    ETRACE_ADDRESSES,
    ETRACE_SEQUENTIAL_JUMPS,
    ETRACE_SETTING_COUNT
};

enum etrace_framing {
    ETRACE_REFERENCE,     // of the specification's reference flow
    ETRACE_ENCAPSULATION, // the standard's
    ETRACE_ESP32,
};

enum etrace_addresses {
    ETRACE_AS_ANNOUNCED, // by the option bits of a support packet, in the reference flow's order
    ETRACE_DELTA,
    ETRACE_FULL,
};

// The first three are the formats of those numbers, and the others the subformats of format 3.
enum etrace_kind {
    ETRACE_EXTENSION,
    ETRACE_BRANCHES,
    ETRACE_ADDRESS,
    ETRACE_START,
    ETRACE_TRAP,
    ETRACE_CONTEXT,
    ETRACE_SUPPORT,
};

enum etrace_status {
    ETRACE_NO_CHANGE,
    ETRACE_ENDED,
    ETRACE_LOST,
    ETRACE_ENDED_AT_JUMP, // the packet before would have been sent anyway
};

enum {
    ETRACE_NULL_RUN = 32, // after so many null bytes, the next other byte begins a packet
    ETRACE_ESP32_NULL_RUN = 14,
};

struct etrace_frame {
    size_t length; // with the header; 1 for a null packet, and 0 if the bytes end too soon
    bool is_null;
    bool is_damaged;      // no packet begins here
    bool is_instructions; // else it is data trace, or another kind of packet
    bool has_stamp;
    uint16_t index; // an ESP32 counts its packets
    uint32_t source;
    uint64_t stamp;
    const uint8_t *bytes;
    unsigned at, end; // the payload's bits in `bytes`
};

struct etrace_packet {
    enum etrace_kind kind;
    uint32_t map; // oldest branch lowest, 0 for taken; a start or trap has that of its own address
    uint8_t branches;
    bool has_address;
    bool is_notified, is_after_jump; // "notify" and "updiscon", without their compression
    uint64_t address;                // in bytes; perhaps a difference
    char privilege;

    bool is_interrupt, is_at_handler; // "thaddr"
    uint64_t cause, value;

    bool is_enabled, has_other_mode;
    uint8_t status, options;
};

// `bytes` must be followed by DECODER_PADDING readable ones, and `size` be at least 1.
struct etrace_frame etrace_frame_at(const struct encoder_settings *settings, const uint8_t *bytes,
                                    size_t size);

// For a frame that `is_instructions`.
struct etrace_packet etrace_parse(const struct encoder_settings *settings,
                                  struct etrace_frame *frame);
