// The program in .debug_line that yields the rows of a unit's line table.
//
// Rows are not stored: unpacked they take five times the room, and touching that much fresh memory
// costs more than decoding them. One row in every few is kept as a mark, from which the program can
// resume.
#pragma once

#include "program/dwarf/line_header.h"

// A row, and all that is needed to find the next.
struct line_row {
    uint64_t address;
    uint32_t resume; // an offset in the program
    uint32_t line, discriminator, file;
    uint16_t column;
    bool is_statement;
    bool is_end; // it only says where the sequence ends
};

// The rows of one stretch of code, which are in order of address.
struct line_sequence {
    const struct line_row *marks; // from the first row on
    size_t mark_count;
    uint64_t start, end;
};

typedef bool sequence_visitor(void *context, const struct line_sequence *sequence);

// Calls `visit` with each sequence that is not empty and starts in the image's code. False if
// `visit` returned false, or if the program is damaged, which spoils the unit.
bool line_program_run(struct unit *unit, sequence_visitor *visit, void *context);

// The row after one that is not the end of its sequence.
struct line_row line_program_next(const struct line_header *header, const struct line_row *row);

// The last row at or below `address`. `mark` is a row of the same sequence at or below it.
struct line_row line_program_seek(const struct line_header *header, const struct line_row *mark,
                                  uint64_t address);
