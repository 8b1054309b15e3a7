// A list of addresses as a probe or a spreadsheet saves it: with a title, a heading and more
// columns.
#pragma once

#include "base/lines.h"
#include "trace/format.h"

enum {
    LIST_MAX_COLUMNS = 32,
    LIST_MAX_TITLES = 32,
    NO_COLUMN = LIST_MAX_COLUMNS,
};

struct list_table {
    char separator; // ' ' for any run of blanks
    size_t column_count;
    size_t address, count, sp; // columns from 0, or NO_COLUMN

    bool is_needed;         // plain lists are not read as tables
    bool has_clock;         // a column of times or row numbers
    bool has_steps;         // most addresses follow each other as instructions do
    bool has_decimal_zeros; // "25.000" is 25, since all counts end so
    size_t rows;            // at the head
    const char *question;   // what the head does not tell, or NULL

    // The heading and the lines above it.
    uint64_t titles[LIST_MAX_TITLES];
    size_t title_count;
};

struct table_row {
    struct text cells[LIST_MAX_COLUMNS + 1]; // those past `count` are empty
    size_t count;
    const char *end; // of the line
};

// Finds the columns from the head. False if it holds no table of addresses.
bool list_table_survey(struct list_table *table, const struct line_index *head);

// The same, with the columns that the user has chosen. It fails for one that is not there.
bool list_table_open(struct list_table *table, const struct reader *reader,
                     const struct line_index *head, struct error *error);

// A title, the heading, or a row of totals.
bool list_table_is_remark(const struct list_table *table, struct text line);

// These are in list_cells.c.

// The cells lose their quotes and the blanks around them.
void table_row_split(struct table_row *row, struct text line, char separator);

// Hex with or without "0x", or as a debugger prints it. The cell must be part of a padded block.
bool cell_address(struct text cell, uint64_t *address);

// Neither a word such as "face" nor a plain decimal number, unless padded to a register's width.
bool cell_looks_like_address(struct text cell);

// "25000", "0x61a8", "25,000", "25.000", "25 000", "25'000", "25000.0" or "2.5E+04".
bool cell_count(struct text cell, bool has_decimal_zeros, uint64_t *count);

// The row's count. Where blanks or commas part the cells, they may also part its digits.
bool table_row_count(const struct list_table *table, const struct table_row *row, uint64_t *count);
