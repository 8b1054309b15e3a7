// Debug info for one overlay.
//
// DWARF gives overlays the same addresses, and does not say which section it means. Symbols do. So
// a function is the overlay's if one of its symbols names it (see discarded.h), and units and line
// sequences are chosen by their functions.
#pragma once

#include "program/dwarf/line_program.h"

// NULL if no unit has a function of the overlay there.
struct unit *overlay_find_unit(struct dwarf_file *file, uint64_t address);

// line_program_run, without the sequences of other overlays.
bool overlay_each_sequence(struct unit *unit, sequence_visitor *visit, void *context);
