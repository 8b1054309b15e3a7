#include "analysis/profile/ranking.h"
#include "base/quote.h"
#include "views/profile/calls.h"
#include "views/profile/grid.h"

#include <stdlib.h>

enum column {
    COLUMN_CALLS,
    COLUMN_CALLER,
    COLUMN_CALLEE,
};

static void add_cell(const void *context, size_t row, int column, struct buffer *buffer)
{
    const struct edge *edge = &((const edge_list *)context)->items[row];
    const struct function *function = column == COLUMN_CALLER ? edge->caller : edge->callee;
    if (column == COLUMN_CALLS)
        buffer_add_decimal(buffer, edge->calls);
    else
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(function->name));
}

static bool show_text(const edge_list *edges, struct output *output, struct error *error)
{
    struct grid grid = {.row_count = edges->count, .add_cell = add_cell, .context = edges};
    grid_add_column(&grid, (struct grid_column){"calls", COLUMN_CALLS});
    grid_add_column(&grid, (struct grid_column){"caller", COLUMN_CALLER, .is_text = true});
    grid_add_column(&grid, (struct grid_column){"callee", COLUMN_CALLEE, .is_text = true});
    if (edges->count == 0)
        buffer_add(&output->buffer, "No calls\n");
    return edges->count == 0 || grid_print(&grid, output, error);
}

static bool show_csv(const edge_list *edges, struct output *output, struct error *error)
{
    buffer_add(&output->buffer, "caller,callee,calls\n");
    for (size_t i = 0; i < edges->count; i++) {
        quote_csv(&output->buffer, text_of(edges->items[i].caller->name));
        buffer_add_char(&output->buffer, ',');
        quote_csv(&output->buffer, text_of(edges->items[i].callee->name));
        add_csv_number(&output->buffer, true, edges->items[i].calls);
        buffer_add_char(&output->buffer, '\n');
        if (!output_drain(output, error))
            return false;
    }
    return true;
}

static bool show_json(const edge_list *edges, const struct stack_counts *counts,
                      struct output *output, struct error *error)
{
    struct json json = {&output->buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    json_open_array(&json, "edges");
    for (size_t i = 0; i < edges->count; i++) {
        json_open_object(&json, NULL);
        json_string(&json, "caller", edges->items[i].caller->name);
        json_string(&json, "callee", edges->items[i].callee->name);
        json_unsigned(&json, "calls", edges->items[i].calls);
        json_close_object(&json);
        if (!output_drain(output, error))
            return false;
    }
    json_close_array(&json);
    add_stack_counts_json(&json, counts);
    json_close_object(&json);
    return true;
}

bool edges_show(const struct profile *profile, enum profile_form form, struct output *output,
                struct error *error)
{
    edge_list edges = {0};
    bool done = edges_collect(&edges, profile, error) &&
                (form == PROFILE_TEXT  ? show_text(&edges, output, error)
                 : form == PROFILE_CSV ? show_csv(&edges, output, error)
                                       : show_json(&edges, &profile->counts, output, error));
    free(edges.items);
    return done;
}
