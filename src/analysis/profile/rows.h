// The rows that code belongs to: its line, its file, the functions that were inlined there.
//
// An instruction is in several rows of one grouping if it was inlined. Its own cost goes to the
// first, and it counts in the total of each.
#pragma once

#include "analysis/profile/profile.h"
#include "program/disassembly.h"

// Files store the numbers of those before STORED_GROUPINGS.
enum grouping {
    GROUP_BY_ADDRESS,
    GROUP_BY_LINE,
    GROUP_BY_FILE,
    GROUP_BY_IMAGE,
    GROUP_BY_INLINED,        // by function, where inlined ones have rows too
    GROUP_BY_SOURCE,         // by function, where f and f.constprop.0 of one file share a row
    GROUP_BY_INLINED_SOURCE, // both
    STORED_GROUPINGS,
    GROUP_BY_LINE_WITHIN = STORED_GROUPINGS, // only the lines of one function
    // The totals of these need no paths.
    GROUP_BY_FUNCTION,
    GROUP_BY_MNEMONIC,
    GROUPING_COUNT,

    ALL_STORED_GROUPINGS = (1 << STORED_GROUPINGS) - 1,
};

// One piece of code that is in a row, and so names that row in any profile of the same build: a
// function, or else one level of what was inlined at a site.
struct row_origin {
    uint32_t grouping, function, site, level;
};

struct indexed_row {
    struct row_origin origin;
    const char *name;
    const struct frame *frame; // at the origin's level, if the row is made from it; else NULL
};

struct row_list {
    uint32_t count;
    uint32_t rows[];
};

// Numbers the rows from 0, as they are met. Set the members before the gap, and zero the rest.
struct row_index {
    const struct profile *profile;
    unsigned groupings;              // bit n is grouping n
    const char *within;              // for GROUP_BY_LINE_WITHIN
    struct disassembly *disassembly; // for the mnemonics that the trace lacks; may be NULL
    struct error *error;

    ARRAY(struct indexed_row) rows;
    struct row_lists {
        const struct row_list **items;
        size_t count, capacity;
    } by_site, by_function;
    struct names keys; // of the rows, in the same order
    struct names frame_keys;
    ARRAY(uint32_t) frame_rows; // by the number of such a key
    ARRAY(uint32_t) gathered;
    struct buffer key;
    struct labels labels;
    struct arena storage;
};

void row_index_free(struct row_index *index);

// The slow half of the two below.
const struct row_list *row_index_gather(struct row_index *index, uint32_t function, uint32_t site);

// The rows of a function or a site of the profile, each once; none for 0. In a grouping by
// function, a site has only those of what was inlined there. NULL on failure.
static inline const struct row_list *rows_of_function(struct row_index *index, uint32_t function)
{
    const struct row_list *known =
        function < index->by_function.count ? index->by_function.items[function] : NULL;
    return known ? known : row_index_gather(index, function, 0);
}

static inline const struct row_list *rows_of_site(struct row_index *index, uint32_t site)
{
    const struct row_list *known = site < index->by_site.count ? index->by_site.items[site] : NULL;
    return known ? known : row_index_gather(index, 0, site);
}

#define NO_ROW UINT32_MAX

// The row of any origin; NO_ROW if it has none, as for a level that the site lacks.
bool row_index_find(struct row_index *index, struct row_origin origin, uint32_t *row);

// Where the function of a row in a grouping by function is defined; empty if that is not known.
bool row_index_locate(struct row_index *index, uint32_t row, struct frame *place);

// Such a row's name for people: see program/labels.h. The index must not move afterwards.
const char *row_index_label(struct row_index *index, uint32_t row);

// Where the source defines one of the profile's functions; empty if that is not known.
bool profile_locate_function(const struct profile *profile, const struct function *function,
                             struct frame *place, struct error *error);
