// A unit's line sequences, except those of discarded code, indexed by address.
#pragma once

#include "program/dwarf/line_program.h"

// Fills in the frame's path, line and column. False if no row covers the address.
bool line_table_find(struct unit *unit, uint64_t address, struct frame *frame);

// As line_program_run, without the sequences of discarded code.
bool line_table_each_sequence(struct unit *unit, sequence_visitor *visit, void *context);
