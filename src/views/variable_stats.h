// How memory is shown: its accounts and its values.
#pragma once

#include "analysis/mem/variables.h"

// The variable's name, or "(no variable) 0x200f00..0x200fff".
void variable_stats_add_label(struct buffer *buffer, const struct variable_stats *stats);

struct stored_value {
    char digits[sizeof "0x" + 16];
};

// Two digits for each byte, so that a value shows its size: "0x0004". The size is at most
// 8, and 0 gives the empty string.
struct stored_value stored_value(uint64_t value, unsigned size);
