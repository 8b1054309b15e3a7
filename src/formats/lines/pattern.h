// A pattern that describes a line, such as "{cycle:d} pc={pc} ({opcode}) {*}".
//
// Matching goes from left to right and never back, so its time follows the length of the line.
#pragma once

#include "formats/retirement.h"

enum {
    PATTERN_MAX_LENGTH = 1000,
    PATTERN_MAX_STEPS = 200,
};

enum pattern_step_kind {
    MATCH_TEXT,
    MATCH_BLANKS,
    MATCH_VALUE, // after any blanks, since Verilog pads its numbers
    MATCH_WORD,  // likewise
    MATCH_UNTIL, // anything, up to the next step's text
    MATCH_REST,
};

enum notation {
    NOTATION_HEX,
    NOTATION_DECIMAL,
    NOTATION_BINARY,
    NOTATION_NAME,
};

struct pattern_piece {
    uint8_t kind;
    uint8_t field;       // PORT_FIELD_COUNT if it has none
    uint16_t at, length; // in the source
};

struct pattern {
    char source[PATTERN_MAX_LENGTH + 1];
    struct pattern_piece steps[PATTERN_MAX_STEPS];
    size_t step_count;
    size_t word_count; // between blanks, without a rest that stands alone
    uint32_t fields;   // a PORT_BIT for each
    uint8_t notations[PORT_FIELD_COUNT];
};

// The message of an error begins with the column.
bool pattern_compile(struct pattern *pattern, struct text source, struct error *error);

// Where the fields are in a line: a value's digits without "0x", or a word. The span of
// MATCH_REST has only its start.
struct pattern_match {
    struct span fields[PORT_FIELD_COUNT];
};

// Where each step began and ended, for as many as have matched.
struct pattern_trail {
    size_t step_count;
    struct span steps[PATTERN_MAX_STEPS];
};

// Blanks at the ends of the line do not count. `trail` may be NULL.
bool pattern_match(const struct pattern *pattern, struct text line, struct pattern_match *match,
                   struct pattern_trail *trail);

static inline struct text pattern_text(const struct pattern_match *match, struct text line,
                                       enum port_field field)
{
    return (struct text){line.start + match->fields[field].start, match->fields[field].length};
}

// The slow half of pattern_value.
struct optional_value pattern_rare_value(struct text digits, enum notation notation);

// A number that has matched, in a line of a padded block.
static inline struct optional_value pattern_value(const struct pattern *pattern,
                                                  const struct pattern_match *match,
                                                  struct text line, enum port_field field)
{
    struct text digits = pattern_text(match, line, field);
    enum notation notation = pattern->notations[field];
    uint64_t value;
    if (notation == NOTATION_HEX ? field_hex(digits, &value)
                                 : notation == NOTATION_DECIMAL && field_decimal(digits, &value))
        return known(value);
    return pattern_rare_value(digits, notation);
}
