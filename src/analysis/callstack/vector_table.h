// Cortex-M's vector table in the program's ELF file: the first stack pointer, the reset handler,
// and then the other handlers.
#pragma once

#include "analysis/callstack/code.h"

typedef bool vector_visitor(void *context, size_t slot, uint64_t handler);

// Calls `visit` for each handler but that of reset, if the program has such a table. False if
// `visit` was, or memory ran out.
bool vector_table_each(struct code *code, vector_visitor *visit, void *context);
