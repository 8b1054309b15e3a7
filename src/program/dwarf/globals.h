// The entries of the variables that have a fixed address, found in one walk over all units.
#pragma once

#include "program/dwarf/entry.h"

// Set `file` and `symbols`, and zero the rest.
struct globals {
    struct dwarf_file *file;
    const struct symbols *symbols; // of data
    bool is_built;
    struct map by_address;
};

// The variable that starts at the address. False if there is none.
bool globals_find(struct globals *globals, uint64_t address, struct entry *variable);

void globals_free(struct globals *globals);
