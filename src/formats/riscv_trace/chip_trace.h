// The reader of a capture of N-Trace or E-Trace. It tries the settings on the head of the file
// before any event is given, and refuses those with which the trace does not fit the program.
#pragma once

#include "formats/riscv_trace/decoder.h"

// The values of one of a format's options. They have the order of its `options`.
struct setting_range {
    uint8_t min, max;
    const char *const *names; // of the values from 0 to `max`, if they are words
};

struct chip_trace;

struct protocol {
    const struct format *format;
    const struct setting_range *ranges;
    size_t setting_count;
    size_t state_size; // of a decoder's `state`, which starts zeroed

    // The settings that hold unless the user gives others.
    struct encoder_settings (*defaults)(const struct reader *reader, struct text head);
    // Takes messages until decoder_next_message says no, or sets `has_ended`.
    void (*decode)(struct decoder *decoder);
    // Offers other settings to chip_trace_consider. Unless `is_broad`, only those that would leave
    // most messages as they are.
    void (*search)(struct chip_trace *capture, struct text head, bool is_broad);
    // Sets the decoder's `time_flag` and `xors_times`, by the tally of the head.
    void (*choose_clock)(struct decoder *decoder, const struct fit_tally *head);
};

// The three functions of a `struct format`.
bool chip_trace_open(struct reader *reader, const struct protocol *protocol, struct error *error);
bool chip_trace_read(struct reader *reader, struct batch *batch, struct error *error);
void chip_trace_close(struct reader *reader);

// The settings that have fitted best so far; at first the user's.
struct encoder_settings chip_trace_best(const struct chip_trace *capture);

// Whether the best settings fit so well that no others need be tried, or the search is too long.
bool chip_trace_is_settled(const struct chip_trace *capture);

// Tries the settings on the head, and keeps them if they fit better than the best so far.
void chip_trace_consider(struct chip_trace *capture, struct encoder_settings settings);

// Considers each value of one setting, with the best of the others.
void chip_trace_vary(struct chip_trace *capture, size_t setting);

// What `detect` claims. Nearly any bytes can be read as SWO's packets, whose claim lies between.
enum {
    CHIP_TRACE_LIKELY = 16,
    CHIP_TRACE_CERTAIN = 48,
};

// For `detect`: whether the bytes could be text, which no capture is.
bool chip_trace_is_text(struct text head);
