// Which unit describes an address.
//
// .debug_aranges answers most look-ups without touching any other unit. Only after a miss are the
// units that it does not list asked for their own ranges.
#pragma once

#include "program/dwarf/unit.h"

struct unit_ranges {
    bool is_built;
    struct spans spans;
    const uint64_t *offsets; // of the unit, indexed by a span's value minus one
};

// Set `file`, and zero the rest.
struct unit_index {
    struct dwarf_file *file;
    struct unit_ranges listed, unlisted;
    struct map listed_units; // by offset
    struct map at_zero;      // the furthest end that each unit claims for code at 0, by its offset
};

// The unit that describes the address, opened; or NULL.
struct unit *unit_index_find(struct unit_index *index, uint64_t address);

void unit_index_free(struct unit_index *index);
