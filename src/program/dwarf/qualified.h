// Names that tell C++ functions apart where the debug info has no linkage name.
//
// gcc gives none to an inlined function with internal linkage. Its namespaces and classes are then
// the parents of its entry, and a lambda is known by where it is written:
// "Uart::poll", "main::{lambda:12:5}::operator()".
#pragma once

#include "program/dwarf/entry.h"

// The bare name, unless the program's options ask for more and there is more. May be NULL.
const char *qualified_name(const struct identity *function);

// The file in which an entry is declared, or NULL.
const char *identity_path(const struct identity *identity);
