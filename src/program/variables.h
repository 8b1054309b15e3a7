// Data addresses. A symbol says where a variable is, and the debug info what is inside it.
//
// Addresses are as linked. Afterwards the module's `out_of_memory` flag must be checked.
#pragma once

#include "program/module.h"

// Fills in the variable and field at an address, which must lie in a data symbol.
void variables_describe(struct module *module, uint64_t address, struct variable *variable);

// Whether the symbol is a variable of this name, in the symbol table, demangled, or in the source.
bool variables_is_named(struct module *module, struct demangler *demangler,
                        const struct elf_symbol *symbol, struct text name);

// The part of the symbol's variable that a path such as ".rows[3].count" leads to.
bool variables_select(struct module *module, const struct elf_symbol *symbol, struct text path,
                      struct variable *variable, struct error *error);
