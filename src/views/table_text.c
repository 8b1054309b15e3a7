#include "views/table_text.h"

#include "base/names.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
    WIDEST_PADDED_NAME = 48, // so that one long name does not widen every row
    NARROWEST_CUT = 12,      // a terminal may wrap rows rather than make a column narrower
    GAP = 2,
};

// The columns that are printed, from left to right.
struct layout {
    struct {
        size_t column, width;
    } items[TABLE_MAX_COLUMNS];
    size_t count;
    size_t room; // the terminal's width; 0 elsewhere

    // Cells that are cut to fit, so that two different ones are never shown alike.
    struct buffer cut;
    struct names cut_texts;
    ARRAY(struct text) cut_cells; // by the number of a text: its cell, or an empty one for several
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
    return MAX(width, strlen(column->heading));
}

static void place_columns(const struct table *table, size_t row_count, enum table_align align,
                          struct layout *layout)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].heading || table->columns[i].align != align)
            continue;
        layout->items[layout->count].column = i;
        size_t width = column_width(table, row_count, i);
        bool is_capped = align == TABLE_LEFT && !layout->room && !table->columns[i].width;
        layout->items[layout->count].width = is_capped ? MIN(width, WIDEST_PADDED_NAME) : width;
        layout->count += layout->items[layout->count].width > 0;
    }
}

static size_t terminal_width(const struct output *output)
{
    struct winsize size;
    bool is_known = output->buffer.terminal && ioctl(output->descriptor, TIOCGWINSZ, &size) == 0;
    return is_known ? size.ws_col : 0;
}

static size_t gap_before(const struct table *table, const struct layout *layout, size_t item)
{
    bool is_left = table->columns[layout->items[item].column].align == TABLE_LEFT;
    return item == 0 ? 0 : table->is_tight && !is_left ? 1 : GAP;
}

// Narrows the widest columns of text until a row fits. Figures are never cut.
static void fit_columns(const struct table *table, struct layout *layout)
{
    size_t sum = 0;
    for (size_t i = 0; i < layout->count; i++) {
        if (table->columns[layout->items[i].column].align == TABLE_LEFT)
            layout->items[i].width = MIN(layout->items[i].width, MAX(layout->room, NARROWEST_CUT));
        sum += gap_before(table, layout, i) + layout->items[i].width;
    }
    for (; sum > layout->room; sum--) {
        size_t *widest = NULL;
        for (size_t i = 0; i < layout->count; i++) {
            if (table->columns[layout->items[i].column].align == TABLE_LEFT &&
                layout->items[i].width > (widest ? *widest : NARROWEST_CUT))
                widest = &layout->items[i].width;
        }
        if (!widest)
            return;
        --*widest;
    }
}

// Leaves in `layout->cut` the cell without its middle, since a name or a place ends in what tells
// most. False if it fits as it is.
static bool cut_cell(const struct table *table, struct layout *layout, struct text cell,
                     size_t room)
{
    size_t width = width_of(table, cell), head = room / 3, seen = 0;
    if (!layout->room || width <= room)
        return false;
    bool in_sequence = false;
    layout->cut.length = 0;
    for (size_t i = 0; i < cell.length; i++) {
        char c = cell.start[i];
        in_sequence |= c == '\033' && table->cells.color;
        bool begins_character = !in_sequence && (c & 0xc0) != 0x80;
        seen += begins_character;
        if (in_sequence || seen <= head || seen > width - (room - head - 1))
            buffer_add_char(&layout->cut, c);
        else if (begins_character && seen == head + 1)
            buffer_add(&layout->cut, "…");
        in_sequence &= c != 'm';
    }
    return true;
}

// False when memory runs out.
static bool list_cuts(const struct table *table, size_t row_count, struct layout *layout)
{
    for (size_t row = 0; row < row_count; row++) {
        for (size_t i = 0, number; i < layout->count; i++) {
            struct text cell = cell_at(table, row, layout->items[i].column);
            if (table->columns[layout->items[i].column].align != TABLE_LEFT ||
                !cut_cell(table, layout, cell, layout->items[i].width))
                continue;
            if (layout->cut.failed ||
                !names_add(&layout->cut_texts, buffer_text(&layout->cut), &number) ||
                (number == layout->cut_cells.count && !array_push(&layout->cut_cells, cell)))
                return false;
            struct text *first = &layout->cut_cells.items[number];
            if (first->length != cell.length || memcmp(first->start, cell.start, cell.length) != 0)
                first->length = 0;
        }
    }
    return true;
}

static struct text shown_cell(const struct table *table, struct layout *layout, size_t row,
                              size_t item)
{
    struct text cell = cell_at(table, row, layout->items[item].column);
    size_t number;
    bool is_cut = layout->cut_cells.count > 0 &&
                  cut_cell(table, layout, cell, layout->items[item].width) &&
                  names_find(&layout->cut_texts, buffer_text(&layout->cut), &number) &&
                  layout->cut_cells.items[number].length > 0;
    return is_cut ? layout->cut_texts.list.items[number] : cell;
}

static void add_row(const struct table *table, struct layout *layout, size_t row)
{
    struct buffer *buffer = &table->output->buffer;
    size_t blanks = 0; // held back until something follows, so that no line ends in them
    for (size_t i = 0; i < layout->count; i++) {
        struct text cell = shown_cell(table, layout, row, i);
        size_t width = width_of(table, cell);
        size_t padding = layout->items[i].width - MIN(width, layout->items[i].width);
        bool is_left = table->columns[layout->items[i].column].align == TABLE_LEFT;
        blanks += gap_before(table, layout, i) + (is_left ? 0 : padding);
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
    struct layout layout = {.room = terminal_width(table->output)};
    place_columns(table, row_count, TABLE_RIGHT, &layout);
    place_columns(table, row_count, TABLE_LEFT, &layout);
    if (layout.room)
        fit_columns(table, &layout);
    bool done = !layout.room || list_cuts(table, row_count, &layout) || error_no_memory(error);
    for (size_t row = 0; done && row < row_count; row++) {
        add_row(table, &layout, row);
        done = output_drain(table->output, error);
    }
    buffer_free(&layout.cut);
    names_free(&layout.cut_texts);
    free(layout.cut_cells.items);
    return done;
}
