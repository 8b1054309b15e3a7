// Adds up the totals of rows during a walk over the paths.
//
// A cost counts once in the total of every row that holds its instruction or one of its callers. So
// this counts how often each row is on the path from the root, and only the outermost occurrence
// adds to it: in main > fib > fib, the total of the first fib already includes the second.
#pragma once

#include "analysis/profile/rows.h"

// Set `index`, and zero the rest. Each call that fails sets the index's error.
struct row_totals {
    struct row_index *index;
    ARRAY(struct cost) totals; // by row
    ARRAY(uint32_t) on_path;   // likewise
};

void row_totals_free(struct row_totals *totals);

// Makes room for the rows that the index has by now.
bool row_totals_grow(struct row_totals *totals);

bool row_totals_enter(struct row_totals *totals, const struct path_node *node);
// The rows that thereby leave the path get `cost`.
void row_totals_leave(struct row_totals *totals, const struct path_node *node, struct cost cost);

// Adds a cost at a site, on the present path.
bool row_totals_add_site(struct row_totals *totals, uint32_t site, struct cost cost);

// Adds all that a summed tree shows.
bool row_totals_add_tree(struct row_totals *totals, const struct path_tree *tree);
