// Turns the changes of a waveform's signals into events. At each rising edge of a core's clock it
// takes the values from before that moment, as a flip-flop does.
#pragma once

#include "base/map.h"
#include "formats/waves/history.h"

struct wave_sampler {
    struct reader *reader;
    ARRAY(struct wave_wire *) wires;
    struct map wires_by_code;
    ARRAY(struct wave_wire *) changed; // at this moment; it has room for all
    ARRAY(struct sampled_core *) cores;
    uint64_t time;
    struct wave_survey survey;
    struct arena storage;
};

// What the sampler needs of a format.
struct wave_source {
    const struct format *format;
    // Feeds the sampler's wires from the start of the file, until wave_survey_is_over.
    void (*survey)(struct reader *reader);
};

// For `open`: finds the cores, and tells the reader what they supply. If their signals are not
// known, the error proposes some. A zeroed sampler is empty.
bool wave_sampler_start(struct wave_sampler *sampler, struct reader *reader,
                        const struct wave_signals *signals, struct wave_source source,
                        struct error *error);
void wave_sampler_free(struct wave_sampler *sampler);

// Where to put the value that the wire gets at this moment.
static inline struct wave_value *wave_change(struct wave_sampler *sampler, struct wave_wire *wire)
{
    sampler->changed.items[sampler->changed.count] = wire;
    sampler->changed.count += !wire->has_changed;
    wire->has_changed = true;
    return &wire->next;
}

// Ends this moment, whose edges add events to the batch, and goes on to another.
void wave_move_to(struct wave_sampler *sampler, uint64_t time, struct batch *batch);

// The dump is switched off from this moment on.
void wave_pause(struct wave_sampler *sampler, struct batch *batch);

// Gives the reader a `$timescale`: one unit of time is 10 to this power, in seconds.
void wave_set_tick(struct reader *reader, int exponent);
