// What Perl does with strings, where the old scripts let it show in their output.
#pragma once

#include "base/buffer.h"

// A string as a number: the decimal one at its start, or else 0.
double perl_number(const char *string);

// printf with this format and no arguments, so that each conversion finds 0 or "".
void perl_print_format(struct buffer *buffer, struct text format);
