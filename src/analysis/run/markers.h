// The instructions that divide a run into sections: reads of the cycle counter, or a place that the
// user names. A marker is the first instruction of the next section.
#pragma once

#include "analysis/run/place.h"

struct markers {
    struct place place; // PLACE_NONE for the cycle counter
    enum isa isa;
    const struct program *program;
    unsigned needs;      // enum content
    struct map verdicts; // by PC, for instructions without an opcode
};

// `words` is NULL for the cycle counter. It fails if the trace cannot show a marker. Call
// markers_free either way.
bool markers_open(struct markers *markers, const char *words, const struct trace *trace,
                  struct program *program, struct error *error);
void markers_free(struct markers *markers);

// For each instruction of a hart in turn. `is_there` is the hart's to keep, and starts as false.
bool markers_check(struct markers *markers, const struct event *instruction, bool *is_there,
                   bool *is_marker, struct error *error);
