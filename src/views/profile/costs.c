#include "views/profile/costs.h"

#include "views/profile/figures.h"

enum {
    COLUMN_COUNT = 12
};

void costs_add_columns(struct table *table, const struct profile *profile,
                       const struct ranking *ranking)
{
    unsigned content = profile->content;
    bool totals = false, calls = false;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct row *row = &ranking->rows.items[i];
        totals |=
            row->total.instructions != row->self.instructions || row->total.time != row->self.time;
        calls |= row->has_calls;
    }
    bool counts = figures_has_counts(content), cycles = content & CONTENT_CYCLES,
         time = figures_shows_time(content);
    const char *self = content & CONTENT_SAMPLES ? "samples" : "self";
    // Without counts, as in a call log, text has the times in their place.
    const struct table_column columns[COLUMN_COUNT] = {
        {"self", counts ? self : NULL},
        {NULL, !counts && time ? "self" : NULL},
        {NULL, counts || time ? "%" : NULL, .style = STYLE_FAINT},
        {"total", counts && totals ? "total" : NULL},
        {NULL, !counts && totals ? "total" : NULL},
        {NULL, totals ? "%" : NULL, .style = STYLE_FAINT},
        {"calls", calls ? "calls" : NULL},
        {"self_cycles", cycles ? "self cycles" : NULL},
        {"total_cycles", cycles && totals ? "total cycles" : NULL},
        {NULL, cycles ? "IPC" : NULL},
        {"self_time", counts && time ? "self time" : NULL},
        {"total_time", counts && time && totals ? "total time" : NULL},
    };
    table_add_columns(table, columns, COLUMN_COUNT);
}

static void add_time_cell(struct table *table, uint64_t time, unsigned content)
{
    struct buffer *cell;
    if (table->form != TABLE_TEXT)
        table_number_if(table, content & CONTENT_TIME, time);
    else if ((cell = table_compose(table)))
        figures_add_time(cell, time, content);
}

static void add_count_time_and_share(struct table *table, const struct profile *profile,
                                     struct cost cost)
{
    bool counts = figures_has_counts(profile->content);
    table_number_if(table, counts, cost.instructions);
    struct buffer *time = table_compose(table);
    if (time)
        figures_add_time(time, cost.time, profile->content);
    if (counts)
        table_share(table, cost.instructions, profile->total.instructions);
    else
        table_share(table, cost.time, profile->total.time);
}

void costs_add_cells(struct table *table, const struct profile *profile, const struct row *row)
{
    if (!row) {
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            table_unknown(table);
        return;
    }
    add_count_time_and_share(table, profile, row->self);
    add_count_time_and_share(table, profile, row->total);
    table_number_if(table, row->has_calls, row->calls);
    table_number_if(table, profile->content & CONTENT_CYCLES, row->self.cycles);
    table_number_if(table, profile->content & CONTENT_CYCLES, row->total.cycles);
    struct buffer *ipc = table_compose(table);
    if (ipc && row->self.cycles)
        buffer_printf(ipc, "%.2f", (double)row->self.instructions / (double)row->self.cycles);
    add_time_cell(table, row->self.time, profile->content);
    add_time_cell(table, row->total.time, profile->content);
}
