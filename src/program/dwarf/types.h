// The layout of data: from a variable's type to its members and elements.
#pragma once

#include "program/dwarf/entry.h"

// A variable, or a member or element somewhere within one.
struct part {
    struct entry type; // without typedefs and qualifiers
    size_t dimension;  // how many of an array type's indexes have been applied
    uint64_t start, size;
};

// The whole of a variable. False if its type is unknown.
bool part_of_variable(struct part *part, const struct entry *variable, uint64_t start,
                      uint64_t size);

// Narrows the part to the one member that holds the address. The name is NULL for a base class or
// an anonymous member. False in an array, a union or padding, and where bit-fields share the byte.
bool part_enter_member_at(struct part *part, uint64_t address, const char **name);

// Looks in base classes and anonymous members too. False if there is no such member.
bool part_enter_member_named(struct part *part, struct text name);

// False if the part is no array, or has no such element.
bool part_enter_element(struct part *part, uint64_t index);
