// The fast way to match a pattern. Most lines of a log have their fields in the same columns as an
// earlier one. So a line that has matched leaves a *layout*: which bytes each column may have.
// Checking that takes a few vector operations, and the fields are then where they were before.
#pragma once

#include "formats/lines/pattern.h"

enum {
    LAYOUT_VECTORS = 10,
    LAYOUT_SLOT_BITS = 4,
};

struct layout {
    // A byte fits if it is from `low` to `low + span`, or one of the first `letters` in either
    // case.
    struct layout_columns {
        byte_vector low, span, letters;
    } columns[LAYOUT_VECTORS];
    size_t length, spare; // a line may be `spare` bytes longer
    const struct pattern *pattern;
    struct pattern_match match;
};

// For one thread. layouts_start prepares it.
struct layouts {
    struct layout slots[1 << LAYOUT_SLOT_BITS];
    const struct layout *latest;
    size_t misses;
    struct pattern_match match; // of a line without a layout
};

void layouts_start(struct layouts *layouts);

static inline bool layout_fits(const struct layout *layout, struct text line)
{
    if (line.length - layout->length > layout->spare)
        return false;
    byte_vector fits = ~(byte_vector){0};
    const struct layout_columns *columns = layout->columns;
    for (size_t at = 0; at < layout->length; at += sizeof fits, columns++) {
        byte_vector bytes = vector_load(line.start + at);
        fits &= (byte_vector)((byte_vector)(bytes - columns->low) <= columns->span) |
                (byte_vector)((byte_vector)((bytes | 0x20) - 'a') < columns->letters);
    }
    return vector_is_all_true(fits);
}

// The slow half of layouts_match.
const struct pattern_match *layouts_search(struct layouts *layouts, const struct pattern *pattern,
                                           const struct line_index *lines, struct text line);

// What pattern_match would give for a line of the index, or NULL. It is valid until the next call.
static inline const struct pattern_match *layouts_match(struct layouts *layouts,
                                                        const struct pattern *pattern,
                                                        const struct line_index *lines,
                                                        struct text line)
{
    const struct layout *latest = layouts->latest;
    if (latest->pattern == pattern && layout_fits(latest, line))
        return &latest->match;
    return layouts_search(layouts, pattern, lines, line);
}
