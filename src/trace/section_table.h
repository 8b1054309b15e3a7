// Figures for each section of a run: the stretch from one marker to the next.
#pragma once

#include "base/array.h"

#include <stdint.h>

struct section_figure {
    bool is_real;
    union {
        int64_t integer;
        double real;
    };
};

struct section_row {
    uint32_t hart;
    bool has_cycles, has_accesses;
    uint64_t number; // among its hart's, from 0
    uint64_t instructions, cycles, loads, stores;
    bool has_figures;
    size_t first_figure; // in the table's `figures`
};

// A zeroed table is empty.
struct section_table {
    ARRAY(struct section_row) rows;
    // What a format measures besides. A row that has such figures has one for each name.
    const char *const *names;
    const char *const *headings; // for people; NULL for all but the main figures
    size_t name_count;
    ARRAY(struct section_figure) figures;
};
