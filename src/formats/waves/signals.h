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
    uint32_t low_bit;  // the weight of its last bit: 1 for [31:1], 5 for [5]
    bool is_bit;       // one wire of a bus that was split, as in a netlist
    bool is_ascending; // as [0:31], whose highest bit has the lowest number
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

// Some neighbouring bits of a signal.
struct wave_part {
    const struct wave_signal *signal;
    uint32_t first, width;
    uint32_t weight; // of its lowest bit in the field
    bool is_negated;
};

enum wave_join {
    JOIN_BITS,      // one signal, or the wires of a split bus
    JOIN_CHANNELS,  // "a,b": a part for each channel
    JOIN_CONDITION, // "a&!b"
};

// Where a field is. It has no parts if the core lacks the field.
struct wave_bus {
    struct wave_part parts[64];
    unsigned count;
    enum wave_join join;
};

// Finds the bits that a user's words mean for a field. The error lists the candidates.
bool wave_find_bus(const struct wave_signals *signals, struct text words, enum port_field field,
                   struct wave_bus *bus, struct error *error);

// Adds a whole signal, unless the bus has it under this or another name.
void wave_bus_add(struct wave_bus *bus, const struct wave_signal *signal);

// "pc" of "tb.cpu.pc", and "tb.cpu.".
struct text wave_leaf_of(struct text path);
struct text wave_scope_of(struct text path);

// Whether the signal's name and width suggest that it is the clock, valid or PC.
bool wave_may_be(const struct wave_signal *signal, enum port_field field);
// The same as a wave_test, whose context is the field.
bool wave_may_be_field(const struct wave_signal *signal, const void *field);

// Ends the message with the paths of the signals that pass a test, as far as they fit.
typedef bool wave_test(const struct wave_signal *signal, const void *context);
void wave_list(const struct wave_signals *signals, const char *heading, wave_test *test,
               const void *context, struct error *error);

struct wave_core {
    struct wave_bus fields[PORT_FIELD_COUNT];
};

typedef ARRAY(struct wave_core) wave_cores;

extern const struct format_option wave_options[];

// Finds the signals that the reader's settings name, or else every core with RVFI. `lacking` gets a
// PORT_BIT for each of the clock, valid and PC, if the error is only that those are not known.
bool wave_find_cores(const struct reader *reader, const struct wave_signals *signals,
                     wave_cores *cores, uint32_t *lacking, struct error *error);
