#include "views/table.h"

#include "base/quote.h"
#include "views/table_text.h"

#include <assert.h>
#include <stdlib.h>

// Where a cell goes: to a buffer, or to a member of the row's JSON object. With neither, this form
// does not have the column.
struct cell {
    struct buffer *buffer;
    const char *json_key;
    enum style style;
};

struct table table_for(struct output *output, enum table_form form)
{
    return (struct table){
        .output = output,
        .form = form,
        .json = {&output->buffer, .expanded_levels = 2},
        .cells = buffer_like(&output->buffer),
    };
}

void table_add_columns(struct table *table, const struct table_column *columns, size_t count)
{
    assert(table->column_count + count <= TABLE_MAX_COLUMNS);
    memcpy(table->columns + table->column_count, columns, count * sizeof *columns);
    table->column_count += count;
}

static void mark_start(struct table *table)
{
    table->cells.failed |= !array_push(&table->starts, table->cells.length);
}

static inline struct cell next_cell(struct table *table)
{
    const struct table_column *column = &table->columns[table->next_column++];
    if (table->form == TABLE_TEXT) {
        mark_start(table);
        return (struct cell){column->heading ? &table->cells : NULL, .style = column->style};
    }
    if (!column->key)
        return (struct cell){0};
    bool is_first = !table->has_cell;
    table->has_cell = true;
    if (table->form == TABLE_JSON) {
        if (is_first)
            json_open_object(&table->json, NULL);
        return (struct cell){.json_key = column->key};
    }
    if (!is_first)
        buffer_add_char(&table->output->buffer, table->form == TABLE_CSV ? ',' : '\t');
    return (struct cell){&table->output->buffer};
}

static void close_row(struct table *table)
{
    assert(table->next_column == table->column_count);
    if (table->form == TABLE_JSON)
        json_close_object(&table->json);
    else if (table->form != TABLE_TEXT)
        buffer_add_char(&table->output->buffer, '\n');
    table->next_column = 0;
    table->has_cell = false;
}

void table_begin(struct table *table, const char *key)
{
    if (table->form == TABLE_JSON) {
        table->json.expanded_levels = table->json.depth + 1; // a line for each row
        json_open_array(&table->json, key);
        return;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        struct buffer *buffer = next_cell(table).buffer;
        if (buffer && table->form == TABLE_TEXT)
            buffer_add_styled(buffer, STYLE_HEADING, text_of(table->columns[i].heading));
        else if (buffer)
            buffer_add(buffer, table->columns[i].key);
    }
    close_row(table);
}

void table_unknown(struct table *table)
{
    table_number_if(table, false, 0);
}

void table_number(struct table *table, uint64_t number)
{
    table_number_if(table, true, number);
}

void table_number_if(struct table *table, bool is_known, uint64_t number)
{
    struct cell cell = next_cell(table);
    if (cell.json_key)
        json_unsigned_or_null(&table->json, cell.json_key, is_known, number);
    else if (cell.buffer && is_known)
        buffer_add_decimal(cell.buffer, number);
}

void table_address_if(struct table *table, bool is_known, uint64_t address)
{
    struct cell cell = next_cell(table);
    if (cell.json_key)
        json_address_or_null(&table->json, cell.json_key, is_known, address);
    else if (cell.buffer && is_known)
        buffer_add_address(cell.buffer, address);
}

void table_bool(struct table *table, bool value)
{
    struct cell cell = next_cell(table);
    if (cell.json_key)
        json_bool(&table->json, cell.json_key, value);
    else if (cell.buffer)
        buffer_add(cell.buffer, value ? "true" : "false");
}

void table_string(struct table *table, const char *string)
{
    struct cell cell = next_cell(table);
    if (cell.json_key)
        json_string(&table->json, cell.json_key, string);
    if (!cell.buffer || !string)
        return;
    if (table->form != TABLE_TEXT)
        (table->form == TABLE_CSV ? quote_csv : quote_tsv)(cell.buffer, text_of(string));
    else if (cell.style != STYLE_PLAIN)
        buffer_add_styled(cell.buffer, cell.style, text_of(string));
    else
        buffer_add_untrusted(cell.buffer, text_of(string));
}

void table_share(struct table *table, uint64_t part, uint64_t whole)
{
    enum style style = table->columns[table->next_column].style;
    struct buffer *buffer = table_compose(table);
    if (!buffer)
        return;
    buffer_style(buffer, style);
    buffer_add_percent(buffer, part, whole);
    buffer_style(buffer, STYLE_PLAIN);
}

struct buffer *table_compose(struct table *table)
{
    if (table->form == TABLE_TEXT)
        return next_cell(table).buffer;
    table_unknown(table);
    return NULL;
}

bool table_end_row(struct table *table, struct error *error)
{
    close_row(table);
    return output_drain(table->output, error);
}

bool table_end(struct table *table, struct error *error)
{
    bool done = true;
    if (table->form == TABLE_JSON) {
        json_close_array(&table->json);
    } else if (table->form == TABLE_TEXT) {
        mark_start(table);
        done = table->cells.failed ? error_no_memory(error) : table_text_write(table, error);
    }
    table->column_count = table->cells.length = table->starts.count = 0;
    return done;
}

void table_free(struct table *table)
{
    buffer_free(&table->cells);
    free(table->starts.items);
}
