// The layout of a table's text form. For table.c only.
#pragma once

#include "views/table.h"

// Writes the table's `cells` in aligned columns, which on a terminal are cut to its width.
// `starts` must end with the end of the last cell.
bool table_text_write(const struct table *table, struct error *error);
