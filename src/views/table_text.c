#include "views/table_text.h"

#include <sys/param.h>

enum {
    WIDEST_PADDED_NAME = 48, // so that one long name does not widen every row
    GAP = 2,
};

// The columns that are printed, from left to right.
struct layout {
    struct {
        size_t column, width;
    } items[TABLE_MAX_COLUMNS];
    size_t count;
};

// Row 0 holds the headings.
static struct text cell_at(const struct table *table, size_t row, size_t column)
{
    const size_t *start = &table->starts.items[row * table->column_count + column];
    return (struct text){buffer_text(&table->cells).start + start[0], start[1] - start[0]};
}

// In characters, without the escape sequences of colours.
static size_t width_of(const struct table *table, struct text cell)
{
    size_t width = 0;
    bool in_sequence = false;
    for (size_t i = 0; i < cell.length; i++) {
        char c = cell.start[i];
        in_sequence |= c == '\033' && table->cells.color;
        width += !in_sequence && (c & 0xc0) != 0x80;
        in_sequence &= c != 'm';
    }
    return width;
}

// 0 for a column that is left out.
static size_t column_width(const struct table *table, size_t row_count, size_t index)
{
    const struct table_column *column = &table->columns[index];
    if (column->width > 0)
        return column->width;
    size_t width = 0;
    for (size_t row = 1; row < row_count; row++) {
        size_t of_cell = width_of(table, cell_at(table, row, index));
        width = MAX(width, of_cell);
    }
    if (column->align == TABLE_LEFT && width == 0 && row_count > 1)
        return 0;
    width = MAX(width, strlen(column->heading));
    return column->align == TABLE_LEFT ? MIN(width, WIDEST_PADDED_NAME) : width;
}

static void place_columns(const struct table *table, size_t row_count, enum table_align align,
                          struct layout *layout)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].heading || table->columns[i].align != align)
            continue;
        layout->items[layout->count].column = i;
        layout->items[layout->count].width = column_width(table, row_count, i);
        layout->count += layout->items[layout->count].width > 0;
    }
}

static void add_row(const struct table *table, const struct layout *layout, size_t row)
{
    struct buffer *buffer = &table->output->buffer;
    size_t blanks = 0; // held back until something follows, so that no line ends in them
    for (size_t i = 0; i < layout->count; i++) {
        struct text cell = cell_at(table, row, layout->items[i].column);
        size_t width = width_of(table, cell);
        size_t padding = layout->items[i].width - MIN(width, layout->items[i].width);
        bool is_left = table->columns[layout->items[i].column].align == TABLE_LEFT;
        if (i > 0)
            blanks += table->is_tight && !is_left ? 1 : GAP;
        blanks += is_left ? 0 : padding;
        if (width > 0) {
            buffer_add_repeated(buffer, ' ', blanks);
            buffer_add_text(buffer, cell);
            blanks = 0;
        }
        blanks += is_left ? padding : 0;
    }
    buffer_add_char(buffer, '\n');
}

bool table_text_write(const struct table *table, struct error *error)
{
    size_t row_count = (table->starts.count - 1) / table->column_count;
    struct layout layout = {0};
    place_columns(table, row_count, TABLE_RIGHT, &layout);
    place_columns(table, row_count, TABLE_LEFT, &layout);
    for (size_t row = 0; row < row_count; row++) {
        add_row(table, &layout, row);
        if (!output_drain(table->output, error))
            return false;
    }
    return true;
}
