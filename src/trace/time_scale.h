// Times with a fraction, such as "0.990 us". An event's time is a whole number, so such a trace is
// counted in a finer unit: here 990 ns. A trace whose fractions are all 0 keeps its own unit.
#pragma once

#include "base/text.h"

// A zeroed scale keeps the trace's unit.
struct time_scale {
    uint8_t decimals; // 0, 3, 6 or 9: an event's time is the trace's times 10 to this power
    char unit[3];     // the trace's own, such as "us"; empty if it names none
    char tick[6];     // a waveform's $timescale, such as "100ps"; else empty
};

// For a reader's `open`: makes the scale fine enough for a time at the head of the file.
void time_scale_widen(struct time_scale *scale, struct text time, struct text unit);

// Reads "DIGITS[.DIGITS]" from the front. Digits beyond the scale are dropped.
bool time_scale_take(const struct time_scale *scale, struct text *text, uint64_t *time);

// The unit of the events' times, such as "ns"; NULL if it is not known.
const char *time_scale_unit(const struct time_scale *scale);
