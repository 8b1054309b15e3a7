#include "views/profile/costs.h"

#include "views/profile/figures.h"

void costs_add_columns(struct grid *grid, const struct profile *profile,
                       const struct ranking *ranking)
{
    unsigned content = profile->content;
    bool has_totals = false, has_calls = false;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct row *row = &ranking->rows.items[i];
        has_totals |=
            row->total.instructions != row->self.instructions || row->total.time != row->self.time;
        has_calls |= row->has_calls;
    }
    bool counts = has_counts(content), cycles = content & CONTENT_CYCLES,
         time = shows_time(content);
    const struct {
        bool is_shown;
        struct grid_column column;
    } columns[] = {
        {counts, {content & CONTENT_SAMPLES ? "samples" : "self", COLUMN_SELF}},
        {!counts && time, {"self", COLUMN_SELF_TIME}},
        {counts || time, {"%", COLUMN_SELF_SHARE}},
        {has_totals, {"total", counts ? COLUMN_TOTAL : COLUMN_TOTAL_TIME}},
        {has_totals, {"%", COLUMN_TOTAL_SHARE}},
        {has_calls, {"calls", COLUMN_CALLS}},
        {cycles, {"self cycles", COLUMN_SELF_CYCLES}},
        {cycles && has_totals, {"total cycles", COLUMN_TOTAL_CYCLES}},
        {cycles, {"IPC", COLUMN_IPC}},
        {counts && time, {"self time", COLUMN_SELF_TIME}},
        {counts && time && has_totals, {"total time", COLUMN_TOTAL_TIME}},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (columns[i].is_shown)
            grid_add_column(grid, columns[i].column);
    }
}

static void add_cost_share(struct buffer *buffer, const struct profile *profile, struct cost cost)
{
    buffer_style(buffer, STYLE_FAINT);
    if (has_counts(profile->content))
        add_share(buffer, cost.instructions, profile->total.instructions);
    else
        add_share(buffer, cost.time, profile->total.time);
    buffer_style(buffer, STYLE_PLAIN);
}

void costs_add_cell(struct buffer *buffer, const struct profile *profile, const struct row *row,
                    enum cost_column column)
{
    bool is_total = column == COLUMN_TOTAL || column == COLUMN_TOTAL_SHARE ||
                    column == COLUMN_TOTAL_CYCLES || column == COLUMN_TOTAL_TIME;
    struct cost cost = is_total ? row->total : row->self;
    switch (column) {
    case COLUMN_SELF:
    case COLUMN_TOTAL:
        buffer_add_decimal(buffer, cost.instructions);
        break;
    case COLUMN_SELF_SHARE:
    case COLUMN_TOTAL_SHARE:
        add_cost_share(buffer, profile, cost);
        break;
    case COLUMN_SELF_CYCLES:
    case COLUMN_TOTAL_CYCLES:
        buffer_add_decimal(buffer, cost.cycles);
        break;
    case COLUMN_SELF_TIME:
    case COLUMN_TOTAL_TIME:
        add_time(buffer, cost.time, profile->content);
        break;
    case COLUMN_IPC:
        if (cost.cycles)
            buffer_printf(buffer, "%.2f", (double)cost.instructions / (double)cost.cycles);
        break;
    default:
        if (row->has_calls)
            buffer_add_decimal(buffer, row->calls);
    }
}
