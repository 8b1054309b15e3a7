// `calls --edges`: how often each function called each other.
#include "analysis/profile/ranking.h"
#include "views/profile/calls.h"

#include <stdlib.h>

static bool write_edges(struct table *table, const edge_list *edges, struct error *error)
{
    static const struct table_column columns[] = {
        {"caller", "caller", TABLE_LEFT, STYLE_FUNCTION},
        {"callee", "callee", TABLE_LEFT, STYLE_FUNCTION},
        {"calls", "calls"},
    };
    if (table->form == TABLE_TEXT && edges->count == 0) {
        buffer_add(&table->output->buffer, "No calls\n");
        return true;
    }
    table_add_columns(table, columns, COUNT_OF(columns));
    table_begin(table, "edges");
    for (size_t i = 0; i < edges->count; i++) {
        table_string(table, edges->items[i].caller->name);
        table_string(table, edges->items[i].callee->name);
        table_number(table, edges->items[i].calls);
        if (!table_end_row(table, error))
            return false;
    }
    return table_end(table, error);
}

bool edges_show(const struct profile *profile, enum table_form form, struct output *output,
                struct error *error)
{
    edge_list edges = {0};
    struct table table = table_for(output, form);
    bool done = edges_collect(&edges, profile, error);
    if (done && form == TABLE_JSON)
        json_open_object(&table.json, NULL);
    done = done && write_edges(&table, &edges, error);
    if (done && form == TABLE_JSON) {
        figures_add_stack_counts_json(&table.json, &profile->counts);
        json_close_object(&table.json);
    }
    table_free(&table);
    free(edges.items);
    return done;
}
