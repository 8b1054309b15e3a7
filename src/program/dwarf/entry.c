#include "program/dwarf/entry.h"

static const uint8_t standard_slots[] = {
    [DW_AT_name] = SLOT_NAME,
    [DW_AT_linkage_name] = SLOT_LINKAGE_NAME,
    [DW_AT_abstract_origin] = SLOT_ORIGIN,
    [DW_AT_specification] = SLOT_ORIGIN,
    [DW_AT_decl_file] = SLOT_DECLARED_FILE,
    [DW_AT_decl_line] = SLOT_DECLARED_LINE,
    [DW_AT_decl_column] = SLOT_DECLARED_COLUMN,
    [DW_AT_low_pc] = SLOT_LOW_PC,
    [DW_AT_high_pc] = SLOT_HIGH_PC,
    [DW_AT_ranges] = SLOT_RANGES,
    [DW_AT_call_file] = SLOT_CALL_FILE,
    [DW_AT_call_line] = SLOT_CALL_LINE,
    [DW_AT_call_column] = SLOT_CALL_COLUMN,
    [DW_AT_location] = SLOT_LOCATION,
    [DW_AT_data_member_location] = SLOT_LOCATION,
    [DW_AT_type] = SLOT_TYPE,
    [DW_AT_signature] = SLOT_SIGNATURE,
    [DW_AT_byte_size] = SLOT_BYTE_SIZE,
    [DW_AT_bit_size] = SLOT_BIT_SIZE,
    [DW_AT_bit_offset] = SLOT_BIT_OFFSET,
    [DW_AT_data_bit_offset] = SLOT_DATA_BIT_OFFSET,
    [DW_AT_lower_bound] = SLOT_LOWER_BOUND,
    [DW_AT_upper_bound] = SLOT_UPPER_BOUND,
    [DW_AT_count] = SLOT_COUNT,
    [DW_AT_language] = SLOT_LANGUAGE,
    [DW_AT_comp_dir] = SLOT_DIRECTORY,
    [DW_AT_stmt_list] = SLOT_LINES,
    [DW_AT_str_offsets_base] = SLOT_STRING_BASE,
    [DW_AT_addr_base] = SLOT_ADDRESS_BASE,
    [DW_AT_rnglists_base] = SLOT_LIST_BASE,
    [DW_AT_dwo_name] = SLOT_SPLIT_NAME,
};

static enum slot slot_for(uint64_t attribute)
{
    if (attribute < COUNT_OF(standard_slots))
        return standard_slots[attribute];
    switch (attribute) {
    case DW_AT_MIPS_linkage_name:
        return SLOT_LINKAGE_NAME;
    case DW_AT_GNU_discriminator:
        return SLOT_DISCRIMINATOR;
    case DW_AT_GNU_addr_base:
        return SLOT_ADDRESS_BASE;
    case DW_AT_GNU_ranges_base:
        return SLOT_SPLIT_RANGES_BASE;
    case DW_AT_GNU_dwo_name:
        return SLOT_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return SLOT_SPLIT_ID;
    default:
        return SLOT_IGNORED;
    }
}

static inline bool check_entry_fits(const struct walk *walk)
{
    return !walk->cursor.failed ||
           unit_spoil(walk->unit, walk->start, "an entry runs past the end of its unit");
}

bool walk_read(struct walk *walk, struct entry *entry)
{
    struct unit *unit = walk->unit;
    const uint8_t *attributes = walk->abbreviation->attributes;
    struct cursor layout = {attributes, unit->abbreviations->end};
    uint64_t filled = 0;
    for (;;) {
        enum slot slot = slot_for(cursor_uleb(&layout));
        uint64_t form = cursor_uleb(&layout);
        if (form == 0)
            break;
        form_read(&walk->cursor, form, unit->encoding, &entry->values[slot]);
        if (form == DW_FORM_implicit_const)
            entry->values[slot].number = (uint64_t)cursor_sleb(&layout);
        filled |= UINT64_C(1) << slot;
    }
    walk->is_read = true;
    entry->unit = unit;
    entry->start = walk->start;
    entry->end = walk->cursor.at;
    entry->abbreviation = walk->abbreviation;
    entry->filled = filled;
    return check_entry_fits(walk);
}

// Takes the code that starts an entry. The abbreviation is NULL at the end of a list of children.
static inline bool begin_entry(struct walk *walk)
{
    walk->start = walk->cursor.at;
    walk->is_read = false;
    uint64_t code = cursor_uleb(&walk->cursor);
    walk->abbreviation = code ? abbreviations_find(walk->unit->abbreviations, code) : NULL;
    return !code || walk->abbreviation ||
           unit_spoil(walk->unit, walk->start, "an entry has an unknown abbreviation code");
}

bool entry_read_at(struct entry *entry, struct unit *unit, const uint8_t *start)
{
    struct walk walk = {.unit = unit, .cursor = unit->entries};
    walk.cursor.at = start;
    if (begin_entry(&walk) && walk.abbreviation)
        return walk_read(&walk, entry);
    unit_spoil(unit, start, "there is no entry where one is expected");
    return false;
}

// NULL unless the offset from the unit's start is among its entries.
static const uint8_t *place_in(const struct unit *unit, uint64_t offset)
{
    bool inside = offset < unit->end - unit->offset && unit->start + offset >= unit->entries.at;
    return inside ? unit->start + offset : NULL;
}

bool entry_follow(const struct entry *entry, enum slot slot, struct entry *target)
{
    if (!entry_has(entry, slot))
        return false;
    struct value reference = entry->values[slot];
    struct unit *unit = entry->unit;
    uint64_t offset = reference.number;
    if (reference.kind == VALUE_SIGNATURE) {
        if (!(unit = unit_with_signature(unit->file, reference.number)))
            return false;
        offset = unit->type_offset;
    } else if (reference.kind != VALUE_UNIT_REFERENCE) {
        struct dwarf_file *file =
            reference.kind == VALUE_SUPPLEMENT_REFERENCE ? file_supplement(unit->file) : unit->file;
        if (!file)
            return false;
        unit = unit_holding(file, offset);
        offset -= unit ? unit->offset : 0;
    }
    if (unit && !unit_open(unit))
        return false;
    const uint8_t *start = unit ? place_in(unit, offset) : NULL;
    if (start)
        return entry_read_at(target, unit, start);
    unit_spoil(entry->unit, entry->start, "an entry refers to one that does not exist");
    return false;
}

struct identity entry_identity(const struct entry *entry)
{
    struct identity identity = {0};
    struct entry origin;
    const struct entry *source = entry;
    for (size_t hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
        if (!identity.name)
            identity.name = entry_string(source, SLOT_NAME);
        if (!identity.linkage_name)
            identity.linkage_name = entry_string(source, SLOT_LINKAGE_NAME);
        if (!identity.file_unit && entry_has(source, SLOT_DECLARED_FILE)) {
            identity.file_unit = source->unit;
            identity.file = entry_number(source, SLOT_DECLARED_FILE, 0);
        }
        if (!identity.line)
            identity.line = entry_number(source, SLOT_DECLARED_LINE, 0);
        identity.first_unit = source->unit;
        identity.first_entry = source->start;
        if (!entry_follow(source, SLOT_ORIGIN, &origin))
            return identity;
        source = &origin;
    }
    unit_spoil(entry->unit, entry->start, "entries refer to each other in a cycle");
    return identity;
}

struct walk walk_below(const struct entry *parent)
{
    struct walk walk = {.unit = parent->unit, .cursor = parent->unit->entries};
    walk.cursor.at = parent->end;
    walk.abbreviation = parent->abbreviation;
    walk.is_read = true;
    return walk;
}

static inline bool pass_attributes(struct walk *walk)
{
    if (walk->abbreviation->is_irregular) {
        struct entry unused;
        return walk_read(walk, &unused);
    }
    struct cursor *cursor = &walk->cursor;
    for (const struct stride *stride = walk->abbreviation->strides;; stride++) {
        cursor_bytes(cursor, stride->fixed_size);
        if (stride->varying_size == 0)
            return check_entry_fits(walk);
        if (stride->varying_size == SIZE_IN_LEB)
            cursor_bytes(cursor, cursor_uleb(cursor));
        else if (stride->varying_size == SIZE_OF_STRING)
            cursor_string(cursor);
        else if (stride->varying_size == SIZE_OF_LEB)
            cursor_uleb(cursor);
        else
            cursor_bytes(cursor, cursor_u8(cursor));
    }
}

// From the end of an entry's attributes straight to its next sibling, if it says where that is.
static bool jump_to_sibling(struct walk *walk)
{
    if (!walk->abbreviation->ends_with_sibling)
        return false;
    struct cursor last_value = cursor_over(walk->cursor.at - 4, 4, walk->cursor.big_endian);
    const uint8_t *next = place_in(walk->unit, cursor_u32(&last_value));
    if (!next || next < walk->cursor.at)
        return false;
    walk->cursor.at = next;
    return true;
}

bool walk_next(struct walk *walk)
{
    bool skips = walk->skips_children;
    size_t deepest = skips ? walk->depth : MAX_ENTRY_DEPTH;
    walk->skips_children = false;
    do {
        if (!walk->is_read && !pass_attributes(walk))
            return false;
        walk->depth += walk->abbreviation->has_children && !(skips && jump_to_sibling(walk));
        if (walk->depth > MAX_ENTRY_DEPTH)
            return unit_spoil(walk->unit, walk->start, "entries are nested more than 4096 deep");
        // Some producers leave out the marks that would close the last lists.
        do {
            if (walk->depth == 0 || cursor_left(&walk->cursor) == 0 || !begin_entry(walk))
                return false;
            walk->depth -= !walk->abbreviation;
        } while (!walk->abbreviation);
    } while (walk->depth > deepest);
    return true;
}

bool walk_next_child(struct walk *walk, struct entry *child)
{
    walk->skips_children = walk->depth > 0;
    return walk_next(walk) && walk_read(walk, child);
}
