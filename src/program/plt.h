// Names for the stubs through which a program calls shared libraries: "printf@plt".
//
// No symbol marks them. But they lie in the order of the pointers that they jump through, and
// the relocation of each pointer names its function.
#pragma once

#include "program/symbols.h"

// Adds none if the table is not laid out as GNU ld and lld do it. False when memory runs out.
bool plt_list_stubs(const struct elf *elf, symbol_list *stubs, struct arena *names);
