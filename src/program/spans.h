// Which of many address ranges holds an address: the index behind symbols, units, functions and
// line sequences.
//
// Ranges are collected in any order and may overlap. They are then flattened into one sorted list
// of boundaries, so that a look-up is a single search.
#pragma once

#include "base/array.h"
#include "program/boundaries.h"

struct address_span {
    uint64_t start, end; // the end is excluded
    uint32_t value;      // never 0
};

typedef ARRAY(struct address_span) span_list;

// A zeroed index is empty.
struct spans {
    struct boundaries starts;
    const uint32_t *values; // what holds from each start up to the next; 0 in a gap
};

// A stable sort by start. False when memory runs out.
bool span_list_sort(span_list *list);

// Where ranges overlap, the greatest value wins. Leaves the list empty. False when memory runs out.
bool spans_build(struct spans *spans, span_list *list, struct arena *arena);

// The value at the address, or 0.
static inline uint32_t spans_find(const struct spans *spans, uint64_t address)
{
    size_t passed = boundaries_up_to(&spans->starts, address);
    return passed ? spans->values[passed - 1] : 0;
}
