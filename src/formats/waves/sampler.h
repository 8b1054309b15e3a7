// Turns the changes of a waveform's signals into events. At each rising edge of a core's clock it
// takes the values from before that moment, as a flip-flop does.
#pragma once

#include "base/map.h"
#include "formats/waves/signals.h"

enum {
    WAVE_WORDS = WAVE_MAX_WIDTH / 64,
};

// The lowest bits come first. An unknown bit, such as x or z, is 0 in `bits`.
struct wave_value {
    uint64_t bits[WAVE_WORDS], unknown[WAVE_WORDS];
};

// A signal that is read.
struct wave_wire {
    struct wave_value now, next;
    uint64_t code;
    uint32_t width;
    bool has_changed;
};

struct wave_sampler {
    struct reader *reader;
    ARRAY(struct wave_wire *) wires;
    struct map wires_by_code;
    ARRAY(struct wave_wire *) changed; // at this moment; it has room for all
    ARRAY(struct sampled_core *) cores;
    uint64_t time;
    struct arena storage;
};

// For `open`: finds the cores, and tells the reader what they supply. A zeroed sampler is empty.
bool wave_sampler_start(struct wave_sampler *sampler, struct reader *reader,
                        const struct wave_signals *signals, struct error *error);
void wave_sampler_free(struct wave_sampler *sampler);

// Where to put the value that the wire gets at this moment.
static inline struct wave_value *wave_change(struct wave_sampler *sampler, struct wave_wire *wire)
{
    if (!wire->has_changed)
        sampler->changed.items[sampler->changed.count++] = wire;
    wire->has_changed = true;
    return &wire->next;
}

// From one character for each bit, the highest first. A short value is extended as VCD does.
void wave_value_of_digits(struct wave_value *value, struct text digits, uint32_t width);

// Ends this moment, whose edges add events to the batch, and goes on to another.
void wave_move_to(struct wave_sampler *sampler, uint64_t time, struct batch *batch);

// The dump is switched off from this moment on.
void wave_pause(struct wave_sampler *sampler, struct batch *batch);
