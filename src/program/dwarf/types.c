#include "program/dwarf/types.h"

// Bounds the work on types that contain themselves.
enum {
    MAX_TYPES_VISITED = 4096
};

static bool is_wrapper(uint16_t tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

// The type of a variable, member or array element, behind typedefs and qualifiers.
static bool find_type(const struct entry *typed, struct entry *type)
{
    *type = *typed;
    for (size_t hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
        enum slot link = entry_has(type, SLOT_SIGNATURE) ? SLOT_SIGNATURE
                         : entry_has(type, SLOT_TYPE)    ? SLOT_TYPE
                                                         : SLOT_ORIGIN;
        if (!entry_follow(type, link, type))
            return false;
        if (link != SLOT_ORIGIN && !is_wrapper(type->abbreviation->tag) &&
            !entry_has(type, SLOT_SIGNATURE))
            return true;
    }
    return unit_spoil(typed->unit, typed->start, "types refer to each other in a cycle");
}

// 0 if a bound is known only at run time.
static uint64_t dimension_size(const struct entry *range)
{
    if (entry_has(range, SLOT_COUNT))
        return entry_number(range, SLOT_COUNT, 0);
    bool has_lower = entry_has(range, SLOT_LOWER_BOUND);
    if (!entry_has(range, SLOT_UPPER_BOUND) ||
        range->values[SLOT_UPPER_BOUND].kind != VALUE_CONSTANT ||
        (has_lower && range->values[SLOT_LOWER_BOUND].kind != VALUE_CONSTANT))
        return 0;
    return entry_number(range, SLOT_UPPER_BOUND, 0) + 1 -
           entry_number(range, SLOT_LOWER_BOUND, range->unit->counts_from_one);
}

// The product of an array's dimensions from this one on; 0 if one is unknown.
static uint64_t element_count(const struct entry *array, size_t first, size_t *dimensions)
{
    uint64_t count = 1;
    struct entry range;
    *dimensions = 0;
    for (struct walk walk = walk_below(array); walk_next_child(&walk, &range);) {
        if (range.abbreviation->tag == DW_TAG_subrange_type && (*dimensions)++ >= first)
            count *= dimension_size(&range);
    }
    return count;
}

// 0 if it is unknown.
static uint64_t size_of(const struct entry *outer)
{
    struct entry type = *outer;
    uint64_t count = 1, pointer_size = outer->unit->encoding.address_size;
    for (size_t hops = 0, dimensions; hops < MAX_REFERENCE_HOPS; hops++) {
        if (entry_has(&type, SLOT_BYTE_SIZE))
            return count * entry_number(&type, SLOT_BYTE_SIZE, 0);
        switch (type.abbreviation->tag) {
        case DW_TAG_pointer_type:
        case DW_TAG_reference_type:
        case DW_TAG_rvalue_reference_type:
            return count * pointer_size;
        case DW_TAG_ptr_to_member_type:
            // A pointer to a method also holds an adjustment for `this`.
            return find_type(&type, &type) && type.abbreviation->tag == DW_TAG_subroutine_type
                       ? count * 2 * pointer_size
                       : count * pointer_size;
        case DW_TAG_array_type:
            count *= element_count(&type, 0, &dimensions);
            break;
        default:
            break;
        }
        if (!find_type(&type, &type))
            break;
    }
    return 0;
}

bool part_of_variable(struct part *part, const struct entry *variable, uint64_t start,
                      uint64_t size)
{
    part->dimension = 0;
    part->start = start;
    part->size = size;
    return find_type(variable, &part->type);
}

// False for a virtual base class, whose place is known only at run time.
static bool member_offset(const struct entry *member, uint64_t *offset)
{
    const struct value *location = &member->values[SLOT_LOCATION];
    *offset = entry_number(member, SLOT_LOCATION, 0);
    if (!entry_has(member, SLOT_LOCATION) || location->kind != VALUE_BLOCK)
        return true;
    struct cursor expression = cursor_over(location->bytes, location->number, false);
    bool adds = cursor_u8(&expression) == DW_OP_plus_uconst;
    *offset = cursor_uleb(&expression);
    return adds && cursor_left(&expression) == 0;
}

static void narrow_to_bits(const struct entry *member, struct part *part)
{
    uint64_t bits = entry_number(member, SLOT_BIT_SIZE, 0);
    uint64_t first = entry_number(member, SLOT_DATA_BIT_OFFSET, 0);
    if (entry_has(member, SLOT_BIT_OFFSET)) {
        // The older attribute counts from the most significant bit of the storage unit.
        uint64_t from_top = entry_number(member, SLOT_BIT_OFFSET, 0);
        uint64_t storage_bits = 8 * entry_number(member, SLOT_BYTE_SIZE, part->size);
        first = member->unit->file->elf->big_endian ? from_top : storage_bits - from_top - bits;
    }
    part->start += first / 8;
    part->size = (first % 8 + bits + 7) / 8;
}

// False for a child of the type that takes no place in it, such as a method or static member.
static bool read_member(const struct part *whole, const struct entry *child, struct part *member)
{
    const struct abbreviation *kind = child->abbreviation;
    uint64_t offset;
    if ((kind->tag != DW_TAG_member && kind->tag != DW_TAG_inheritance) || kind->is_declaration ||
        !member_offset(child, &offset) || !find_type(child, &member->type))
        return false;
    member->dimension = 0;
    member->start = whole->start + offset;
    member->size = size_of(&member->type);
    if (entry_has(child, SLOT_BIT_SIZE))
        narrow_to_bits(child, member);
    // A flexible array has the rest of the variable.
    bool is_array = member->type.abbreviation->tag == DW_TAG_array_type;
    if (is_array && member->size == 0 && offset >= size_of(&whole->type))
        member->size = offset < whole->size ? whole->size - offset : 0;
    return member->start - whole->start < whole->size;
}

static bool is_record(const struct part *part)
{
    uint16_t tag = part->type.abbreviation->tag;
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

bool part_enter_member_at(struct part *part, uint64_t address, const char **name)
{
    if (!is_record(part))
        return false;
    struct entry child;
    struct part member, holder;
    size_t members = 0, bases = 0;
    for (struct walk walk = walk_below(&part->type); walk_next_child(&walk, &child);) {
        if (!read_member(part, &child, &member) || address - member.start >= member.size)
            continue;
        // A member may lie over an empty base class, or in the padding of one; so may another base.
        bool is_base = child.abbreviation->tag == DW_TAG_inheritance;
        if (!is_base || (members == 0 && (bases == 0 || member.size > 1))) {
            holder = member;
            *name = is_base ? NULL : entry_string(&child, SLOT_NAME);
        }
        members += !is_base;
        bases += is_base;
    }
    if (members > 1 || members + bases == 0)
        return false;
    *part = holder;
    return true;
}

static bool find_member(struct part *part, struct text name, size_t depth, size_t *visited)
{
    if ((!is_record(part) && part->type.abbreviation->tag != DW_TAG_union_type) ||
        depth > MAX_REFERENCE_HOPS || ++*visited > MAX_TYPES_VISITED)
        return false;
    struct entry child;
    struct part member;
    // A member hides one of the same name in a base class.
    for (int pass = 0; pass < 2; pass++) {
        for (struct walk walk = walk_below(&part->type); walk_next_child(&walk, &child);) {
            const char *own = entry_string(&child, SLOT_NAME);
            bool is_candidate = pass == 0 ? own && text_is(name, own) : !own;
            if (is_candidate && read_member(part, &child, &member) &&
                (own || find_member(&member, name, depth + 1, visited))) {
                *part = member;
                return true;
            }
        }
    }
    return false;
}

bool part_enter_member_named(struct part *part, struct text name)
{
    size_t visited = 0;
    return find_member(part, name, 0, &visited);
}

bool part_enter_element(struct part *part, uint64_t index)
{
    struct entry element;
    if (part->type.abbreviation->tag != DW_TAG_array_type || !find_type(&part->type, &element))
        return false;
    size_t dimensions;
    uint64_t stride =
        size_of(&element) * element_count(&part->type, part->dimension + 1, &dimensions);
    if (stride == 0 || index >= part->size / stride)
        return false;
    part->start += index * stride;
    part->size = stride;
    if (++part->dimension >= dimensions) {
        part->type = element;
        part->dimension = 0;
    }
    return true;
}
