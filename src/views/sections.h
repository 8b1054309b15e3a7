// The table of sections, and for several harts that of their balance.
#pragma once

#include "analysis/sections/sections.h"
#include "views/table.h"

// CSV has only the first table.
bool sections_show(const struct section_table *sections, enum table_form form,
                   struct output *output, struct error *error);
