// `mem`: the table of variables, and with --at the accesses to one place.
#pragma once

#include "analysis/mem/history.h"
#include "program/sources.h"
#include "views/table.h"

// Loads and stores by variable and field, and the peak of each hart's stack.
bool mem_show_table(struct run *run, enum table_form form, struct output *output,
                    struct error *error);

struct mem_history {
    enum table_form form;
    struct memory_range range;
    bool wants_last_store;
    struct sources *sources;
};

// Each access to the range, or only the last store. `count` is how many were listed.
bool mem_show_history(struct run *run, const struct mem_history *options, struct output *output,
                      uint64_t *count, struct error *error);
