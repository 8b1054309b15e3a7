// The signals that a waveform declares, and which of them show a core's instructions.
#pragma once

#include "formats/retirement.h"

enum {
    WAVE_MAX_SIGNALS = 4 << 20,
    WAVE_MAX_NAMES = 256 << 20, // bytes, of all paths
    WAVE_MAX_WIDTH = 256,       // bits, of a signal that is read
    WAVE_MAX_CHANNELS = 8,      // instructions that a core retires in one cycle
    WAVE_MAX_CORES = 256,
};

struct wave_signal {
    struct text path; // "tb.cpu.pc", without a range
    uint64_t code;    // how the file refers to it. Aliases have the same
    uint32_t width;
    uint32_t low_bit; // the weight of its last bit: 1 for [31:1], 5 for [5]
    bool is_bit;      // one wire of a bus that was split, as in a netlist
};

// A zeroed table is empty.
struct wave_signals {
    ARRAY(struct wave_signal) list;
    struct buffer scope;
    ARRAY(size_t) scope_lengths; // of the enclosing scopes
    size_t name_bytes;
    struct arena storage;
};

// These take the declarations in the file's order. `name` may end in a range: "pc [31:0]".
bool wave_signals_enter(struct wave_signals *signals, struct text name, struct error *error);
void wave_signals_leave(struct wave_signals *signals);
bool wave_signals_add(struct wave_signals *signals, struct text name, uint64_t width, uint64_t code,
                      const char *file, struct error *error);
void wave_signals_free(struct wave_signals *signals);

// One signal, or the wires of a split bus. It has none where the core lacks the field.
struct wave_bus {
    const struct wave_signal *signals[64];
    unsigned count;
};

struct wave_core {
    struct wave_bus fields[PORT_FIELD_COUNT];
};

typedef ARRAY(struct wave_core) wave_cores;

extern const struct format_option wave_options[];

// Finds the signals that the reader's settings name, or else every core with RVFI. The error lists
// the candidates.
bool wave_find_cores(const struct reader *reader, const struct wave_signals *signals,
                     wave_cores *cores, struct error *error);
