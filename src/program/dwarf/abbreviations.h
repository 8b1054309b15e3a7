// The table that gives each kind of entry in a unit its tag and the forms of its attributes.
#pragma once

#include "program/dwarf/file.h"
#include "program/dwarf/form.h"

enum {
    MAX_STRIDES = 4
};

// A step in skipping an entry: attribute values of fixed size, then one of varying size. Most
// entries take one or two strides.
struct stride {
    uint8_t fixed_size;
    int8_t varying_size; // a negative result of form_size, or 0 in the last stride
};

struct abbreviation {
    const uint8_t *attributes; // pairs of name and form in .debug_abbrev, known to end in (0, 0)
    uint32_t code;
    uint16_t tag;
    bool has_children : 1, has_address : 1, has_location : 1, is_declaration : 1;
    bool ends_with_sibling : 1; // as gcc writes it, in four bytes
    bool is_irregular : 1;      // strides cannot describe it
    struct stride strides[MAX_STRIDES];
};

struct abbreviations {
    struct encoding encoding;
    const struct abbreviation *items; // by code
    size_t count;
    const uint8_t *end;
};

// Warns and returns NULL if the table is damaged.
const struct abbreviations *abbreviations_at(struct dwarf_file *file, uint64_t offset,
                                             struct encoding encoding);

const struct abbreviation *abbreviations_search(const struct abbreviations *table, uint64_t code);

// NULL if there is none. Compilers number them from 1 without gaps.
static inline const struct abbreviation *abbreviations_find(const struct abbreviations *table,
                                                            uint64_t code)
{
    if (code - 1 < table->count && table->items[code - 1].code == code)
        return &table->items[code - 1];
    return abbreviations_search(table, code);
}
