// Escapes untrusted text, such as a symbol's name, so that a terminal does not act on it.
#pragma once

#include "base/text.h"

enum {
    TERMINAL_ESCAPE_GROWTH = 4 // one byte becomes at most this many
};

// Copies the text, with \xNN for each control character other than tab, and for each byte that is
// not UTF-8: alone, 0x9b starts an escape sequence. Returns the length of the copy.
size_t terminal_escape(char *room, struct text text);
