// The entries of a unit: a tree of tags with attributes, stored depth first.
//
// Reading an entry puts the attributes that matter here into fixed slots. A function that meets
// damaged data calls unit_spoil, which ends the use of the unit, and returns false.
#pragma once

#include "program/dwarf/unit.h"

enum slot {
    SLOT_IGNORED,
    SLOT_NAME,
    SLOT_LINKAGE_NAME,
    SLOT_ORIGIN, // the abstract instance or declaration that has the other attributes
    SLOT_DECLARED_FILE,
    SLOT_DECLARED_LINE,
    SLOT_DECLARED_COLUMN,
    SLOT_LOW_PC,
    SLOT_HIGH_PC,
    SLOT_RANGES,
    SLOT_CALL_FILE,
    SLOT_CALL_LINE,
    SLOT_CALL_COLUMN,
    SLOT_DISCRIMINATOR,
    SLOT_LOCATION, // of a variable or member
    SLOT_TYPE,
    SLOT_SIGNATURE,
    SLOT_BYTE_SIZE,
    SLOT_BIT_SIZE,
    SLOT_BIT_OFFSET,
    SLOT_DATA_BIT_OFFSET,
    SLOT_LOWER_BOUND,
    SLOT_UPPER_BOUND,
    SLOT_COUNT,
    SLOT_LANGUAGE,
    SLOT_DIRECTORY,
    SLOT_LINES,
    SLOT_STRING_BASE,
    SLOT_ADDRESS_BASE,
    SLOT_LIST_BASE,
    SLOT_SPLIT_RANGES_BASE,
    SLOT_SPLIT_NAME,
    SLOT_SPLIT_ID,
    NUMBER_OF_SLOTS
};

// Limits that no compiler comes near, and that make cycles and absurd nesting cheap to refuse.
enum {
    MAX_ENTRY_DEPTH = 4096,
    MAX_REFERENCE_HOPS = 64
};

struct entry {
    struct unit *unit;
    const uint8_t *start, *end; // its children, if any, follow the end
    const struct abbreviation *abbreviation;
    uint64_t filled; // a bit for each slot
    struct value values[NUMBER_OF_SLOTS];
};

// The unit must be open.
bool entry_read_at(struct entry *entry, struct unit *unit, const uint8_t *start);

// Reads the entry that a slot refers to; `target` may be the entry itself. False if there is none.
bool entry_follow(const struct entry *entry, enum slot slot, struct entry *target);

static inline bool entry_has(const struct entry *entry, enum slot slot)
{
    return entry->filled >> slot & 1;
}

static inline uint64_t entry_number(const struct entry *entry, enum slot slot, uint64_t otherwise)
{
    bool is_number = entry_has(entry, slot) && entry->values[slot].kind == VALUE_CONSTANT;
    return is_number ? entry->values[slot].number : otherwise;
}

// NULL if the entry has no such string.
static inline const char *entry_string(const struct entry *entry, enum slot slot)
{
    return entry_has(entry, slot) ? unit_string(entry->unit, &entry->values[slot]) : NULL;
}

// An entry's name and declaration, which it may inherit through SLOT_ORIGIN. Unknown parts are NULL
// or 0.
struct identity {
    const char *name, *linkage_name;
    struct unit *file_unit; // whose line table numbers the file
    uint64_t file, line;
    // The last entry in the chain of origins, whose parents are its namespaces and classes.
    struct unit *first_unit;
    const uint8_t *first_entry;
};

struct identity entry_identity(const struct entry *entry);

// Visits the descendants of an entry. The caller decides from the abbreviation whether to read
// each.
struct walk {
    struct unit *unit;
    struct cursor cursor;
    const struct abbreviation *abbreviation; // of the current entry
    const uint8_t *start;
    size_t depth; // of the current entry: 1 for a child
    bool is_read, skips_children;
};

struct walk walk_below(const struct entry *parent);

// Moves to the next entry. False at the end.
bool walk_next(struct walk *walk);

bool walk_read(struct walk *walk, struct entry *entry);

// Makes walk_next pass over the current entry's descendants.
static inline void walk_skip_children(struct walk *walk)
{
    walk->skips_children = true;
}

// Reads the next entry of depth 1.
bool walk_next_child(struct walk *walk, struct entry *child);
