// The header of a line program (DWARF 5, section 6.2.4).
#pragma once

#include "program/dwarf/unit.h"

struct line_header {
    struct cursor program;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    bool default_is_statement;
    const uint8_t *operand_counts; // of the standard opcodes, from opcode 1
    bool counts_from_zero;         // as DWARF 5 numbers its files
    struct path_entry *directories, *files;
    size_t directory_count, file_count;
};

// NULL if the unit has no line program, or if the header is damaged, which spoils the unit.
const struct line_header *line_header_of(struct unit *unit);

// The path of the file with this number in the unit, or NULL. Equal paths are the same pointer.
const char *line_header_path(struct unit *unit, uint64_t file);

// Like unit_spoil, for damage in the unit's line program.
bool line_header_spoil(struct unit *unit, const char *fault);
