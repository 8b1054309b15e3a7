#include "views/profile/grid.h"

#include <sys/param.h>

enum {
    WIDEST_ALIGNED_TEXT = 48, // one long name is not to push every row aside
    GAP = 2,
    TITLES = -1, // as a row
};

static void add_cell(const struct grid *grid, ptrdiff_t row, size_t column, struct buffer *buffer)
{
    if (row == TITLES)
        buffer_add_styled(buffer, STYLE_HEADING, text_of(grid->columns[column].title));
    else
        grid->add_cell(grid->context, (size_t)row, grid->columns[column].id, buffer);
}

static size_t measure(const struct grid *grid, ptrdiff_t row, size_t column, struct buffer *scratch)
{
    scratch->length = 0;
    add_cell(grid, row, column, scratch);
    size_t characters = 0;
    for (size_t i = 0; i < scratch->length; i++)
        characters += (scratch->bytes[i] & 0xc0) != 0x80;
    return characters;
}

static size_t column_width(const struct grid *grid, size_t column, struct buffer *scratch)
{
    size_t width = 0;
    for (size_t row = 0; row < grid->row_count; row++)
        width = MAX(width, measure(grid, (ptrdiff_t)row, column, scratch));
    if (grid->columns[column].is_text && width == 0)
        return 0;
    width = MAX(width, measure(grid, TITLES, column, scratch));
    return grid->columns[column].is_text ? MIN(width, WIDEST_ALIGNED_TEXT) : width;
}

static void add_row(const struct grid *grid, ptrdiff_t row, const size_t *widths,
                    struct buffer *scratch, struct buffer *buffer)
{
    size_t owed = 0; // blanks are held back, so that no line ends in them
    for (size_t column = 0; column < grid->column_count; column++) {
        if (widths[column] == 0)
            continue;
        size_t length = measure(grid, row, column, scratch);
        size_t padding = widths[column] - MIN(length, widths[column]);
        bool is_text = grid->columns[column].is_text;
        owed += is_text ? 0 : padding;
        if (length > 0) {
            buffer_add_repeated(buffer, ' ', owed);
            add_cell(grid, row, column, buffer);
            owed = 0;
        }
        owed += GAP + (is_text ? padding : 0);
    }
    buffer_add_char(buffer, '\n');
}

bool grid_print(const struct grid *grid, struct output *output, struct error *error)
{
    struct buffer scratch = {.terminal = output->buffer.terminal};
    size_t widths[GRID_MAX_COLUMNS] = {0};
    for (size_t column = 0; column < grid->column_count; column++)
        widths[column] = column_width(grid, column, &scratch);
    bool done = true;
    for (ptrdiff_t row = TITLES; done && row < (ptrdiff_t)grid->row_count; row++) {
        add_row(grid, row, widths, &scratch, &output->buffer);
        done = scratch.failed ? error_no_memory(error) : output_drain(output, error);
    }
    buffer_free(&scratch);
    return done;
}
