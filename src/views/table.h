// Writes a table as aligned text, CSV, TSV or JSON.
//
// A view declares its columns once, and gives each row as one cell for each column, in order:
//
//     static const struct table_column columns[] = {
//         {"name", "function", .align = TABLE_LEFT},
//         {"calls", "calls"},
//     };
//     struct table table = table_for(output, form);
//     table_add_columns(&table, columns, COUNT_OF(columns));
//     table_begin(&table, NULL);
//     for each row: table_string(&table, name), table_number(&table, calls), table_end_row(...)
//     table_end(&table, error);
//     table_free(&table);
//
// CSV, TSV and JSON are written as the rows come. Text is held until table_end, when the widths
// are known. An unknown cell is empty, and null in JSON.
#pragma once

#include "base/array.h"
#include "base/json.h"
#include "base/output.h"

enum table_form {
    TABLE_TEXT,
    TABLE_CSV,
    TABLE_JSON,
    TABLE_TSV,
};

enum {
    TABLE_MAX_COLUMNS = 40
};

// Text puts the right-aligned columns first, so that a long name pushes no figure aside. It leaves
// out a left-aligned column that is empty in every row.
enum table_align {
    TABLE_RIGHT,
    TABLE_LEFT,
};

struct table_column {
    const char *key;     // in CSV, TSV and JSON, of at most 26 bytes; NULL leaves the column out
    const char *heading; // in text; NULL leaves the column out of it
    enum table_align align;
    enum style style; // of strings and shares in text
    size_t width;     // in text; 0 for that of the widest cell
};

// How a column is written in the table's form. table_begin works this out once, for speed.
struct table_slot {
    char lead[32]; // what precedes each cell, such as `,` in CSV and `,"calls": ` in JSON
    uint8_t lead_length;
    bool is_written;
    bool opens_object;  // the first column in JSON
    bool continues_row; // a later column in CSV, TSV or JSON, which needs nothing but its lead
};

struct table {
    struct output *output;
    enum table_form form;
    bool is_tight; // text has one blank between right-aligned columns instead of two
    // The view adds here what surrounds the rows, and any nested members at the end of a row.
    struct json json;

    struct table_column columns[TABLE_MAX_COLUMNS];
    size_t column_count;
    size_t next_column; // in the current row
    struct table_slot slots[TABLE_MAX_COLUMNS];
    struct buffer *target; // of the cells: the output's buffer, or `cells`

    // Text only: all cells, the headings first, and where each starts.
    struct buffer cells;
    ARRAY(size_t) starts;
};

struct table table_for(struct output *output, enum table_form form);
void table_add_columns(struct table *table, const struct table_column *columns, size_t count);

// Writes the headings. In JSON the rows are the array `key` of the open object, or with a key of
// NULL the whole document.
void table_begin(struct table *table, const char *key);

// Each of these gives the row's next cell.
void table_unknown(struct table *table);
void table_number(struct table *table, uint64_t number);
// A number that the view has written out, such as "-0.25".
void table_numeral(struct table *table, struct text numeral);
void table_address(struct table *table, uint64_t address);
void table_bool(struct table *table, bool value);
// Untrusted text, which is quoted or escaped as the form needs. NULL is unknown.
void table_string(struct table *table, const char *string);
// "38.6%", in a column without a key.
void table_share(struct table *table, uint64_t part, uint64_t whole);

static inline void table_number_if(struct table *table, bool is_known, uint64_t number)
{
    if (is_known)
        table_number(table, number);
    else
        table_unknown(table);
}

// The slow half of table_compose.
struct buffer *table_compose_text(struct table *table);

// For a cell that the view words itself: returns the buffer to add its text to, or NULL if the cell
// is not written. Unless the form is text, the column must have no key.
static inline struct buffer *table_compose(struct table *table)
{
    if (table->form == TABLE_TEXT)
        return table_compose_text(table);
    table->next_column++;
    return NULL;
}

bool table_end_row(struct table *table, struct error *error);

// Completes the table and forgets its columns, so that another can follow in the same output.
bool table_end(struct table *table, struct error *error);

void table_free(struct table *table);
