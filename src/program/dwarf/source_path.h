// One path for each source file. Units that are compiled in different folders reach one header as
// "uart/../inc/io.h" and "spi/../inc/io.h", and its lines would be counted apart.
#pragma once

#include "program/dwarf/file.h"

// The path in the form that the program's options ask for. Both are interned in the context. NULL
// gives NULL, and so does a lack of memory.
const char *source_path_tidy(struct dwarf_context *context, const char *recorded);
