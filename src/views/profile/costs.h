// The columns of figures that `top` shows for a row, whatever the row stands for.
#pragma once

#include "analysis/profile/ranking.h"
#include "views/profile/grid.h"

enum cost_column {
    COLUMN_SELF,
    COLUMN_SELF_SHARE,
    COLUMN_TOTAL,
    COLUMN_TOTAL_SHARE,
    COLUMN_CALLS,
    COLUMN_SELF_CYCLES,
    COLUMN_TOTAL_CYCLES,
    COLUMN_IPC,
    COLUMN_SELF_TIME,
    COLUMN_TOTAL_TIME,
    COST_COLUMN_COUNT,
};

// Adds the columns that the profile can fill, and that say something of these rows.
void costs_add_columns(struct grid *grid, const struct profile *profile,
                       const struct ranking *ranking);

void costs_add_cell(struct buffer *buffer, const struct profile *profile, const struct row *row,
                    enum cost_column column);
