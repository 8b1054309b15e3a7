// The figures of each section of a run, for each hart, and how evenly the harts shared each
// section.
#pragma once

#include "analysis/run/run.h"
#include "trace/section_table.h"

// Reads the run and adds its rows. `marker` is as the user wrote it, or NULL.
bool sections_add_run(struct section_table *table, struct run *run, const char *marker,
                      struct error *error);
void sections_free(struct section_table *table);

struct spread {
    uint64_t least, most, sum;
    uint32_t hart_with_most;
};

// Of the rows that have one section number.
struct section_balance {
    uint64_t harts;
    bool has_cycles;
    struct spread instructions, cycles;
};

// One for each section number, to be freed. NULL when memory runs out.
struct section_balance *sections_balance(const struct section_table *table, size_t *count);
