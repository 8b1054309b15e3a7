// The columns of figures that `top` shows for a function, a line or any other row of a ranking.
#pragma once

#include "analysis/profile/ranking.h"
#include "views/table.h"

// Text gets only the columns that the profile can fill and that say something about these rows:
// no totals, for example, if each equals the row's own cost.
void costs_add_columns(struct table *table, const struct profile *profile,
                       const struct ranking *ranking);

// Gives a cell for each of those columns. With a row of NULL all are empty.
void costs_add_cells(struct table *table, const struct profile *profile, const struct row *row);
