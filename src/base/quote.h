// Users' text inside machine-readable output, where it must stay text.
#pragma once

#include "base/buffer.h"

// A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD, and "<" is escaped so that
// the result can stand in a <script> element.
void quote_json(struct buffer *buffer, struct text text);

// A CSV field, in quotes where RFC 4180 needs them. One that a spreadsheet would take for a formula
// gets a leading apostrophe.
void quote_csv(struct buffer *buffer, struct text text);

// A TSV field. TSV has no quotes, so tabs, line ends and other control characters become blanks.
// A formula gets an apostrophe, as in CSV.
void quote_tsv(struct buffer *buffer, struct text text);

// The length of the well-formed UTF-8 character that starts the (non-empty) text, or 0.
size_t utf8_character_length(struct text text);

// Whether the well-formed character that starts the text is a control: C0, DEL or C1.
static inline bool utf8_is_control(struct text text)
{
    const uint8_t *bytes = (const uint8_t *)text.start;
    return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}
