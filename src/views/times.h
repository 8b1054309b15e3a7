// The output of `times`.
#pragma once

#include "analysis/times/times.h"
#include "views/table.h"

// `limit` is the most functions to show, or 0 for all.
bool times_show(const struct times *times, enum table_form form, uint64_t limit,
                struct output *output, struct error *error);
