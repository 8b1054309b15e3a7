// Splits ranges where a region may begin or end.
#pragma once

#include "analysis/run/place.h"
#include "trace/hart_table.h"

enum {
    BORDER_PLACES = 3
};

// Zeroed but for the places, which are borrowed, and `mappings`, which is started. None may be a
// moment in cycles or time.
struct borders {
    struct place *places[BORDER_PLACES];
    struct mappings mappings; // ahead of those that the places have
    ARRAY(uint8_t) verdicts;  // by the index of a range
    struct hart_table counts; // of instructions, for "insn:N"
    struct events split;
};

// Afterwards each place holds for all of a range, or for none of it. An instruction that a place
// names exactly, by address or opcode, is a range of its own.
bool borders_split(struct borders *borders, struct batch *batch, struct error *error);

void borders_free(struct borders *borders);
