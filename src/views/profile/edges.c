// `calls --edges`: how often each function called each other.
#include "analysis/profile/edges.h"
#include "analysis/profile/rows.h"
#include "views/profile/calls.h"

#include <stdlib.h>

static void add_name(struct table *table, const struct profile *profile,
                     const struct function *function)
{
    table_string(table,
                 table->form == TABLE_TEXT ? code_label(profile->code, function) : function->name);
}

static bool write_edge(struct table *table, const struct profile *profile, const struct edge *edge,
                       struct error *error)
{
    struct frame caller = {0}, callee = {0};
    if (table->form != TABLE_TEXT &&
        !(profile_locate_function(profile, edge->caller, &caller, error) &&
          profile_locate_function(profile, edge->callee, &callee, error)))
        return false;
    add_name(table, profile, edge->caller);
    add_name(table, profile, edge->callee);
    table_number(table, edge->calls);
    table_string(table, caller.path);
    table_string(table, callee.path);
    table_bool(table, edge->is_guessed);
    table_string(table, edge->is_guessed ? FIGURES_GUESS_MARK : NULL);
    return table_end_row(table, error);
}

static bool write_edges(struct table *table, const struct profile *profile, const edge_list *edges,
                        struct error *error)
{
    static const struct table_column columns[] = {
        {"caller", "caller", TABLE_LEFT, STYLE_FUNCTION},
        {"callee", "callee", TABLE_LEFT, STYLE_FUNCTION},
        {"calls", "calls"},
        {"caller_file"},
        {"callee_file"},
        {"guessed"},
        {NULL, "", TABLE_LEFT, STYLE_FAINT},
    };
    if (table->form == TABLE_TEXT && edges->count == 0) {
        buffer_add(&table->output->buffer, profile->content & CONTENT_LACKS_CALLS
                                               ? FIGURES_UNKNOWN_CALLS "\n"
                                               : "No calls\n");
        return true;
    }
    table_add_columns(table, columns, COUNT_OF(columns));
    table_begin(table, "edges");
    for (size_t i = 0; i < edges->count; i++) {
        if (!write_edge(table, profile, &edges->items[i], error))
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
    done = done && write_edges(&table, profile, &edges, error);
    if (done && form == TABLE_JSON) {
        figures_add_stack_counts_json(&table.json, &profile->counts);
        json_close_object(&table.json);
    }
    table_free(&table);
    free(edges.items);
    return done;
}
