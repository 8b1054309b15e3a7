// The addresses that an entry covers: one range, or a list in .debug_ranges or .debug_rnglists.
#pragma once

#include "program/dwarf/entry.h"

// Appends each range that is not empty and starts in the image's code, with the given value.
bool ranges_append(const struct entry *entry, uint32_t value, span_list *list);
