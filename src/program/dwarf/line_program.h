// The program in .debug_line that yields the rows of a unit's line table.
#pragma once

#include "program/dwarf/unit.h"

struct line_row {
    uint64_t address;
    uint32_t line, discriminator;
    uint32_t file;
    uint16_t column;
    bool is_statement;
};

// The rows of one stretch of code, in order of address. The last only marks where it ends.
typedef ARRAY(struct line_row) line_sequence;

// Calls `visit` with each sequence that is not empty and starts in the image's code. False if
// `visit` was, or after a fault, which spoils the unit.
bool line_program_run(struct unit *unit, bool (*visit)(void *context, const line_sequence *rows),
                      void *context);
