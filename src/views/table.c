#include "views/table.h"

#include "base/digits.h"
#include "base/quote.h"
#include "views/table_text.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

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

// Enough for a slot's lead and a number, which can then be written without a check.
static const size_t cell_room = sizeof(struct table_slot) + DIGITS_ROOM;

// The slow half of begin_cell.
static __attribute__((noinline)) bool prepare_cell(struct table *table,
                                                   const struct table_slot *slot)
{
    if (table->form == TABLE_TEXT)
        mark_start(table);
    if (slot->opens_object) {
        json_open_object(&table->json, NULL);
        table->json.needs_comma = true; // for the view's members after ours
    }
    return slot->is_written && buffer_reserve(table->target, cell_room);
}

// Writes what precedes the next cell. False if the cell is not to be written.
static inline bool begin_cell(struct table *table)
{
    const struct table_slot *slot = &table->slots[table->next_column++];
    struct buffer *buffer = table->target;
    bool is_ready = slot->continues_row && buffer->capacity - buffer->length > cell_room;
    if (!is_ready && !prepare_cell(table, slot))
        return false;
    size_t length = buffer->length;
    buffer->length += slot->lead_length;
    memcpy(buffer->bytes + length, slot->lead, sizeof slot->lead);
    return true;
}

static void close_row(struct table *table)
{
    assert(table->next_column == table->column_count);
    if (table->form == TABLE_JSON)
        json_close_object(&table->json);
    else if (table->form != TABLE_TEXT)
        buffer_add_char(table->target, '\n');
    table->next_column = 0;
}

static struct table_slot slot_for(enum table_form form, const struct table_column *column,
                                  bool is_first)
{
    struct table_slot slot = {.is_written = form == TABLE_TEXT ? column->heading : column->key};
    if (form == TABLE_JSON && slot.is_written) {
        snprintf(slot.lead, sizeof slot.lead, "%s\"%s\": ", is_first ? "" : ",", column->key);
        slot.opens_object = is_first;
    } else if (form != TABLE_TEXT && !is_first) {
        slot.lead[0] = form == TABLE_CSV ? ',' : '\t';
    }
    slot.continues_row = form != TABLE_TEXT && slot.is_written && !is_first;
    slot.lead_length = (uint8_t)strlen(slot.lead);
    return slot;
}

void table_begin(struct table *table, const char *key)
{
    table->target = table->form == TABLE_TEXT ? &table->cells : &table->output->buffer;
    bool is_first = true;
    for (size_t i = 0; i < table->column_count; i++) {
        table->slots[i] = slot_for(table->form, &table->columns[i], is_first);
        is_first &= !table->slots[i].is_written;
    }
    if (table->form == TABLE_JSON) {
        table->json.expanded_levels = table->json.depth + 1; // a line for each row
        json_open_array(&table->json, key);
        return;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (!begin_cell(table))
            continue;
        if (table->form == TABLE_TEXT)
            buffer_add_styled(table->target, STYLE_HEADING, text_of(table->columns[i].heading));
        else
            buffer_add(table->target, table->columns[i].key);
    }
    close_row(table);
}

void table_unknown(struct table *table)
{
    if (begin_cell(table) && table->form == TABLE_JSON)
        buffer_add(table->target, "null");
}

void table_number(struct table *table, uint64_t number)
{
    if (!begin_cell(table))
        return;
    struct buffer *buffer = table->target;
    char *end = digits_put_decimal(buffer->bytes + buffer->length, number);
    buffer->length = (size_t)(end - buffer->bytes);
}

void table_numeral(struct table *table, struct text numeral)
{
    if (begin_cell(table))
        buffer_add_text(table->target, numeral);
}

void table_address(struct table *table, uint64_t address)
{
    if (!begin_cell(table))
        return;
    if (table->form == TABLE_JSON)
        buffer_add_char(table->target, '"');
    buffer_add_address(table->target, address);
    if (table->form == TABLE_JSON)
        buffer_add_char(table->target, '"');
}

void table_bool(struct table *table, bool value)
{
    if (begin_cell(table))
        buffer_add(table->target, value ? "true" : "false");
}

void table_string(struct table *table, const char *string)
{
    if (!string) {
        table_unknown(table);
        return;
    }
    enum style style = table->columns[table->next_column].style;
    if (!begin_cell(table))
        return;
    struct text text = text_of(string);
    if (table->form == TABLE_CSV)
        quote_csv(table->target, text);
    else if (table->form == TABLE_JSON)
        quote_json(table->target, text);
    else if (table->form == TABLE_TSV)
        quote_tsv(table->target, text);
    else if (style != STYLE_PLAIN)
        buffer_add_styled(table->target, style, text);
    else
        buffer_add_untrusted(table->target, text);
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

struct buffer *table_compose_text(struct table *table)
{
    // A buffer that has failed takes text all the same, and table_end reports it.
    bool is_written = table->slots[table->next_column].is_written;
    begin_cell(table);
    return is_written ? table->target : NULL;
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
