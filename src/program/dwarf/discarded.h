// Tells live code at address 0 from code that the linker discarded.
//
// The debug info of a discarded function stays, with 0 for its address and often with its length.
// In firmware that is linked at 0 it then lies over real code. Only the symbol table knows what is
// really there, so whatever starts at 0 is checked against it.
#pragma once

#include "program/dwarf/entry.h"

// Whether a symbol at address 0 is this function, label or variable. A size of 0 is not compared.
bool discarded_is_live(const struct symbols *symbols, const struct entry *entry, uint64_t size);

// Which of the unit's line sequences at address 0 is live, counting from 1; 0 if none is.
size_t discarded_live_sequence(struct unit *unit);

// For an overlay: whether one of its symbols names the function that has this range. If not, the
// function is another overlay's.
bool discarded_is_named_at(const struct symbols *symbols, const struct entry *entry,
                           struct address_span span);
