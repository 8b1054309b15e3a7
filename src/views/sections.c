#include "views/sections.h"

#include "base/reals.h"

#include <stdio.h>
#include <stdlib.h>

// People get two decimals, and programs every digit.
static void add_real(struct table *table, bool is_known, double value)
{
    char room[REALS_ROOM];
    if (!is_known)
        table_unknown(table);
    else if (table->form == TABLE_TEXT)
        table_numeral(table,
                      (struct text){room, (size_t)snprintf(room, sizeof room, "%.2f", value)});
    else
        table_numeral(table, text_between(room, reals_put_shortest(room, value)));
}

static void add_ratio(struct table *table, bool is_known, double part, double whole)
{
    add_real(table, is_known && whole > 0, whole > 0 ? part / whole : 0);
}

static void add_figures(struct table *table, const struct section_table *sections,
                        const struct section_row *row)
{
    for (size_t i = 0; i < sections->name_count; i++) {
        const struct section_figure *figure =
            row->has_figures ? &sections->figures.items[row->first_figure + i] : NULL;
        if (figure && !figure->is_real && table->form != TABLE_TEXT)
            table_number(table, (uint64_t)figure->integer);
        else
            add_real(table, figure,
                     !figure           ? 0
                     : figure->is_real ? figure->real
                                       : (double)figure->integer);
    }
}

static bool show_rows(struct table *table, const struct section_table *sections,
                      struct error *error)
{
    bool has_cycles = false, has_accesses = false;
    for (size_t i = 0; i < sections->rows.count; i++) {
        has_cycles |= sections->rows.items[i].has_cycles;
        has_accesses |= sections->rows.items[i].has_accesses;
    }
    const struct table_column columns[] = {
        {"hart", "hart"},
        {"section", "section"},
        {"instructions", "instructions"},
        {"cycles", has_cycles ? "cycles" : NULL},
        {NULL, has_cycles ? "IPC" : NULL},
        {"loads", has_accesses ? "loads" : NULL},
        {"stores", has_accesses ? "stores" : NULL},
    };
    table_add_columns(table, columns, COUNT_OF(columns));
    for (size_t i = 0; i < sections->name_count; i++)
        table_add_columns(table, &(struct table_column){sections->names[i], sections->headings[i]},
                          1);
    table_begin(table, "sections");
    for (size_t i = 0; i < sections->rows.count; i++) {
        const struct section_row *row = &sections->rows.items[i];
        table_number(table, row->hart);
        table_number(table, row->number);
        table_number(table, row->instructions);
        table_number_if(table, row->has_cycles, row->cycles);
        add_ratio(table, row->has_cycles, (double)row->instructions, (double)row->cycles);
        table_number_if(table, row->has_accesses, row->loads);
        table_number_if(table, row->has_accesses, row->stores);
        add_figures(table, sections, row);
        if (!table_end_row(table, error))
            return false;
    }
    return table_end(table, error);
}

static bool add_spread(struct table *table, size_t section, uint64_t harts, const char *unit,
                       const struct spread *spread, struct error *error)
{
    table_number(table, section);
    table_number(table, harts);
    table_number(table, spread->least);
    add_ratio(table, true, (double)spread->sum, (double)harts);
    table_number(table, spread->most);
    table_number(table, spread->hart_with_most);
    add_ratio(table, true, (double)spread->sum, (double)harts * (double)spread->most);
    table_string(table, unit);
    return table_end_row(table, error);
}

static bool show_balance(struct table *table, const struct section_balance *balances, size_t count,
                         struct error *error)
{
    static const struct table_column columns[] = {
        {"section", "section"}, {"harts", "harts"},
        {"min", "min"},         {"mean", "mean"},
        {"max", "max"},         {"max_hart", "on hart"},
        {"balance", "balance"}, {"unit", "of", .align = TABLE_LEFT},
    };
    table_add_columns(table, columns, COUNT_OF(columns));
    table_begin(table, "balance");
    for (size_t i = 0; i < count; i++) {
        const struct section_balance *each = &balances[i];
        if (!add_spread(table, i, each->harts, "instructions", &each->instructions, error) ||
            (each->has_cycles &&
             !add_spread(table, i, each->harts, "cycles", &each->cycles, error)))
            return false;
    }
    return table_end(table, error);
}

bool sections_show(const struct section_table *sections, enum table_form form,
                   struct output *output, struct error *error)
{
    size_t count;
    struct section_balance *balances = sections_balance(sections, &count);
    if (!balances)
        return error_no_memory(error);
    bool has_several_harts = balances[0].harts > 1;
    struct table table = table_for(output, form);
    if (form == TABLE_JSON)
        json_open_object(&table.json, NULL);
    bool done = show_rows(&table, sections, error);
    if (done && form == TABLE_TEXT && has_several_harts) {
        buffer_add(&output->buffer,
                   "\nHow evenly the harts were loaded (balance is mean / max):\n");
        done = show_balance(&table, balances, count, error);
    } else if (done && form == TABLE_JSON) {
        done = show_balance(&table, balances, has_several_harts ? count : 0, error);
        json_close_object(&table.json);
    }
    table_free(&table);
    free(balances);
    return done;
}
