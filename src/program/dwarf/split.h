// Split DWARF: the program keeps a skeleton of each unit, and its entries are in a .dwo file or,
// with those of all other units, in a package named PROGRAM.dwp.
#pragma once

#include "program/dwarf/unit.h"

// The unit that has the entries: the other half of a skeleton if that is found, else the unit.
struct unit *split_full_unit(struct unit *unit);

// The type unit with this signature in the image's package, for a file that lacks it; or NULL.
struct unit *split_type_unit(struct dwarf_file *file, uint64_t signature);
