#include "views/profile/costs.h"

#include "views/profile/figures.h"

enum {
    COLUMN_COUNT = 13
};

void costs_add_columns(struct table *table, const struct profile *profile,
                       const struct ranking *ranking)
{
    unsigned content = profile->content;
    bool totals = false, calls = false;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct row *row = &ranking->rows.items[i];
        totals |= row->has_total && (row->total.instructions != row->self.instructions ||
                                     row->total.time != row->self.time);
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
        {NULL, counts && cycles ? "IPC" : NULL},
        {"self_time", counts && time ? "self time" : NULL},
        {"total_time", counts && time && totals ? "total time" : NULL},
        // With sleep, the share of instructions says little of where the time went.
        {NULL, cost_is_zero(profile->asleep) ? NULL : "% of time", .style = STYLE_FAINT},
    };
    table_add_columns(table, columns, COLUMN_COUNT);
}

static void add_time_cell(struct table *table, bool is_known, uint64_t time, unsigned content)
{
    struct buffer *cell;
    if (table->form != TABLE_TEXT || !is_known)
        table_number_if(table, is_known && (content & CONTENT_TIME), time);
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

static void add_unknown_cells(struct table *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_unknown(table);
}

void costs_add_cells(struct table *table, const struct profile *profile, const struct row *row)
{
    if (!row) {
        add_unknown_cells(table, COLUMN_COUNT);
        return;
    }
    add_count_time_and_share(table, profile, row->self);
    if (row->has_total)
        add_count_time_and_share(table, profile, row->total);
    else
        add_unknown_cells(table, 3);
    table_number_if(table, row->has_calls, row->calls);
    table_number_if(table, profile->content & CONTENT_CYCLES, row->self.cycles);
    table_number_if(table, row->has_total && (profile->content & CONTENT_CYCLES),
                    row->total.cycles);
    struct buffer *ipc = table_compose(table);
    if (ipc && row->self.cycles && row->self.instructions)
        buffer_printf(ipc, "%.2f", (double)row->self.instructions / (double)row->self.cycles);
    add_time_cell(table, true, row->self.time, profile->content);
    add_time_cell(table, row->has_total, row->total.time, profile->content);
    if (profile->content & CONTENT_CYCLES)
        table_share(table, row->self.cycles, profile->total.cycles);
    else
        table_share(table, row->self.time, profile->total.time);
}
