// Prints a decoded record of a raw Snitch trace as gen_trace.py does. See text.c for the result.
#pragma once

#include "formats/snitch/decoder.h"

// Where the parts of a printed line are, from its start.
struct listed_line {
    struct span time, assembly;
    uint16_t body;
};

// Adds the line without its end. The record is not silent.
struct listed_line dasm_list(struct buffer *out, const struct dasm_record *record,
                             const struct dasm_style *style);

// Signed decimal if the low 32 bits are small, else hex of 2^size bytes. Needs DIGITS_ROOM.
char *dasm_put_integer(char *at, uint64_t value, unsigned size);
