// Functions of the source that share their code, as after --icf=all or gcc's -fipa-icf.
//
// Their symbols have one address, but so have mere aliases. The difference is that each folded
// function has a definition of its own in the debug info, at that address or at none.
#pragma once

#include "program/dwarf/unit.h"

// Set `file`, and zero the rest.
struct folded {
    struct dwarf_file *file;
    bool is_indexed;
    struct map definitions; // by the address of the `struct elf_symbol`
};

// Where the function of a symbol that has aliases is defined; NULL if nowhere. The first call reads
// every unit.
const struct frame *folded_definition(struct folded *folded, const struct elf_symbol *symbol);

// Whether the unit defines a function that was folded into another at this address.
bool folded_has_code_at(struct folded *folded, const struct unit *unit, uint64_t address);

void folded_free(struct folded *folded);
