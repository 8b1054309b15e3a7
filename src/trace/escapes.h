// A terminal's escape sequences in a line: colours, and what CI systems hide from view.
#pragma once

#include "base/text.h"

// The length of the sequence that starts the text; 0 if none does, or if it has no end.
size_t escape_length(struct text text);

// Copies the line without its sequences, and returns the end of the copy. An ESC that starts no
// whole sequence is kept.
char *escapes_strip(char *copy, struct text line);

// Where the byte at `offset` of such a copy stands in the line.
size_t escapes_original_offset(struct text line, size_t offset);
