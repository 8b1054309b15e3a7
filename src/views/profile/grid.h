// Text in columns that are as wide as what they hold.
#pragma once

#include "base/output.h"

enum {
    GRID_MAX_COLUMNS = 16
};

struct grid_column {
    const char *title;
    int id;       // for `add_cell`
    bool is_text; // aligned left
};

struct grid {
    struct grid_column columns[GRID_MAX_COLUMNS];
    size_t column_count, row_count;
    // Called twice for each cell: to measure it, and to print it.
    void (*add_cell)(const void *context, size_t row, int column, struct buffer *buffer);
    const void *context;
};

static inline void grid_add_column(struct grid *grid, struct grid_column column)
{
    grid->columns[grid->column_count++] = column;
}

// A column of text that is empty throughout is left out.
bool grid_print(const struct grid *grid, struct output *output, struct error *error);
