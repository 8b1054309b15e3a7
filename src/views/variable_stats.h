// Variables and stored values in the output, alike in `mem` and `faults`.
#pragma once

#include "analysis/mem/variables.h"
#include "views/table.h"

// The variable's name, or "(no variable) 0x200f00..0x200fff".
void variable_stats_add_label(struct buffer *buffer, const struct variable_stats *stats);

// Gives three cells: the variable's name (in text, its label), address and size.
void variable_stats_add_cells(struct table *table, const struct variable_stats *stats);

struct stored_value {
    char digits[sizeof "0x" + 16];
};

// Two digits for each byte, so that a value shows its size: "0x0004". The size is at most
// 8, and 0 gives the empty string.
struct stored_value stored_value(uint64_t value, unsigned size);
