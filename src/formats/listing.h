// What the readers share whose lines look like a disassembler's listing: "ADDRESS: BYTES TEXT".
#pragma once

#include "base/lines.h"

// True for objdump's output, and for a QEMU log, which lists each block that it translates.
bool listing_is_of_another_tool(const struct line_index *head);
