// A unit of .debug_info: what one compilation contributed.
//
// Finding a unit reads only its header. Its root entry, functions and lines are each decoded when
// they are first needed.
#pragma once

#include "program/dwarf/abbreviations.h"

enum unit_state {
    UNIT_FOUND,
    UNIT_OPEN,
    UNIT_SPOILED
};

struct unit {
    struct dwarf_file *file;
    enum section_id section;
    enum unit_state state;
    uint64_t offset, end;  // in the section
    struct cursor entries; // from the root on
    const uint8_t *start;  // the header's first byte, from which references count
    struct encoding encoding;
    uint8_t type;
    uint64_t abbreviations_offset;
    uint64_t id;          // a split unit's id, or a type's signature
    uint64_t type_offset; // of a type unit

    // Known once it is open.
    const struct abbreviations *abbreviations;
    bool is_assembly, is_c, is_cpp, has_lines;
    bool counts_from_one;               // the default lower bound of its arrays
    const char *directory, *split_name; // or NULL
    uint64_t base_address, lines_offset;
    uint64_t string_base, address_base, list_base, split_ranges_base;

    // Each half of a split unit points to the other.
    struct unit *skeleton, *split;
    bool sought_split;

    struct line_header *line_header;
    struct line_table *line_table;
    struct scopes *scopes;
    struct nesting *nesting;
};

// Each gives NULL if there is no such unit. The unit may not be open yet.
struct unit *unit_starting_at(struct dwarf_file *file, uint64_t offset);
struct unit *unit_numbered(struct dwarf_file *file, size_t index);
struct unit *unit_holding(struct dwarf_file *file, uint64_t offset);
struct unit *unit_with_signature(struct dwarf_file *file, uint64_t signature);

// Reads the root entry. False if the unit is spoiled.
bool unit_open(struct unit *unit);

// Warns of damage at this byte, marks the unit as spoiled so that it is not used again, and returns
// false.
bool unit_spoil(struct unit *unit, const uint8_t *at, const char *fault);

// The half of a split unit that is in the main file; for any other unit, the unit itself.
static inline struct unit *unit_skeleton(struct unit *unit)
{
    return unit->skeleton ? unit->skeleton : unit;
}

// NULL if the value is no string, or its file is missing.
const char *unit_string(struct unit *unit, const struct value *value);

// The value as an address, looked up in .debug_addr if it is an index.
uint64_t unit_address(struct unit *unit, const struct value *value);
