// A unit's functions and the calls inlined into them, indexed by address.
//
// One walk over the unit notes where each is. Names and call sites are read on first use.
#pragma once

#include "program/dwarf/entry.h"

// The function that holds an address, as opposed to those inlined into it.
struct subprogram {
    const char *name, *linkage_name; // either may be NULL
    uint64_t entry;
    const char *path;
    uint32_t line;
};

// What a unit says of address 0. See discarded.h.
struct code_at_zero {
    bool is_claimed, is_live;
    uint64_t end; // of the live function; 0 in assembly, where sizes cannot be trusted
    uint32_t line;
};

// The last frame in the list must be the innermost one at the address. Names it, and adds a frame
// for each inlined call, leaving the outermost without a name. NULL if no function holds the
// address.
const struct subprogram *scopes_find(struct unit *unit, uint64_t address, frame_list *frames);

// That function alone.
const struct subprogram *scopes_function_at(struct unit *unit, uint64_t address);

const struct code_at_zero *scopes_code_at_zero(struct unit *unit);
