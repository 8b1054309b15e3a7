#include "program/dwarf/unit.h"

#include "program/dwarf/entry.h"
#include "program/dwarf/split.h"

bool unit_spoil(struct unit *unit, const uint8_t *at, const char *fault)
{
    unit->state = UNIT_SPOILED;
    return file_report(unit->file, unit->section, unit->offset + (uint64_t)(at - unit->start),
                       fault);
}

// Returns NULL, or a description of the damage.
static const char *read_header(struct unit *unit)
{
    struct cursor *cursor = &unit->entries;
    struct encoding *encoding = &unit->encoding;
    uint16_t version = cursor_u16(cursor);
    if (version < 2 || version > 5)
        return "the unit's DWARF version is not one of 2 to 5";
    encoding->version = (uint8_t)version;
    if (version == 5) {
        unit->type = cursor_u8(cursor);
        encoding->address_size = cursor_u8(cursor);
        unit->abbreviations_offset = cursor_unsigned(cursor, encoding->offset_size);
    } else {
        unit->type = unit->section == SECTION_TYPES ? DW_UT_type : DW_UT_compile;
        unit->abbreviations_offset = cursor_unsigned(cursor, encoding->offset_size);
        encoding->address_size = cursor_u8(cursor);
    }
    if (unit->type == DW_UT_split_type)
        unit->type = DW_UT_type;
    if (unit->type == 0 || unit->type > DW_UT_split_compile)
        return "the unit is of an unknown type";
    if (unit->type != DW_UT_compile && unit->type != DW_UT_partial)
        unit->id = cursor_u64(cursor);
    if (unit->type == DW_UT_type)
        unit->type_offset = cursor_unsigned(cursor, encoding->offset_size);
    if (encoding->address_size != 2 && encoding->address_size != 4 && encoding->address_size != 8)
        return "the unit's addresses are not of 2, 4 or 8 bytes";
    return cursor->failed ? "the unit is shorter than its header" : NULL;
}

static struct unit *read_unit(struct dwarf_file *file, enum section_id section, uint64_t offset)
{
    struct dwarf_record record;
    if (!file_record(file, section, offset, &record)) {
        file_report(file, section, offset, "the unit runs past the end of the section");
        return NULL;
    }
    struct unit *unit = context_allocate(file->context, sizeof *unit);
    if (!unit)
        return NULL;
    *unit = (struct unit){
        .file = file,
        .section = section,
        .offset = offset,
        .end = record.end,
        .entries = record.body,
        .start = record.body.end - (record.end - offset),
        .encoding.offset_size = record.offset_size,
    };
    const char *fault = read_header(unit);
    if (fault)
        unit_spoil(unit, unit->start, fault);
    return unit;
}

struct unit *unit_starting_at(struct dwarf_file *file, uint64_t offset)
{
    struct unit *unit = map_get_pointer(&file->units, offset);
    if (unit || !(unit = read_unit(file, SECTION_INFO, offset)))
        return unit;
    return context_check(file->context, map_put_pointer(&file->units, offset, unit)) ? unit : NULL;
}

static bool extend_chain(struct dwarf_file *file)
{
    if (file->chain_end >= file->sections[SECTION_INFO].size)
        return false;
    struct unit *unit = unit_starting_at(file, file->chain_end);
    // Without a length, the units that follow cannot be found.
    bool has_length = unit && unit->end - unit->offset > 4;
    file->chain_end = has_length ? unit->end : UINT64_MAX;
    return has_length && context_check(file->context, array_push(&file->chain, unit));
}

struct unit *unit_numbered(struct dwarf_file *file, size_t index)
{
    while (index >= file->chain.count) {
        if (!extend_chain(file))
            return NULL;
    }
    return file->chain.items[index];
}

struct unit *unit_holding(struct dwarf_file *file, uint64_t offset)
{
    while (file->chain_end <= offset && extend_chain(file))
        continue;
    size_t low = 0, high = file->chain.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (file->chain.items[middle]->end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < file->chain.count ? file->chain.items[low] : NULL;
}

static void list_type_unit(struct unit *unit)
{
    if (unit->type == DW_UT_type)
        context_check(unit->file->context,
                      map_put_pointer(&unit->file->type_units, unit->id, unit));
}

struct unit *unit_with_signature(struct dwarf_file *file, uint64_t signature)
{
    if (!file->has_listed_types) {
        file->has_listed_types = true;
        struct unit *unit;
        for (size_t i = 0; (unit = unit_numbered(file, i)); i++)
            list_type_unit(unit);
        for (uint64_t offset = 0; offset < file->sections[SECTION_TYPES].size; offset = unit->end) {
            if (!(unit = read_unit(file, SECTION_TYPES, offset)) || unit->state == UNIT_SPOILED)
                break;
            list_type_unit(unit);
        }
    }
    struct unit *unit = map_get_pointer(&file->type_units, signature);
    return unit ? unit : split_type_unit(file, signature);
}

static void read_bases(struct unit *unit, const struct entry *root)
{
    // A split unit has no such attributes: its tables start right after their headers.
    unsigned offset_size = unit->encoding.offset_size;
    bool has_headers = unit->encoding.version == 5;
    unit->string_base = entry_number(root, SLOT_STRING_BASE, has_headers ? 2 * offset_size : 0);
    unit->list_base = entry_number(root, SLOT_LIST_BASE, has_headers ? 2 * offset_size + 4 : 0);
    unit->address_base = entry_number(root, SLOT_ADDRESS_BASE, 0);
    unit->split_ranges_base = entry_number(root, SLOT_SPLIT_RANGES_BASE, 0);
    if (entry_has(root, SLOT_LOW_PC))
        unit->base_address = unit_address(unit, &root->values[SLOT_LOW_PC]);
}

// DWARF 5, table 7.17: Ada, COBOL, Fortran, Pascal, Modula, PL/I and Julia.
static bool counts_from_one(uint64_t language)
{
    return language == DW_LANG_Ada83 ||
           (language >= DW_LANG_Cobol74 && language <= DW_LANG_Modula2) ||
           (language >= DW_LANG_Ada95 && language <= DW_LANG_PLI) || language == DW_LANG_Modula3 ||
           language == DW_LANG_Julia || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08 ||
           (language >= DW_LANG_Fortran18 && language <= DW_LANG_Ada2012);
}

static bool is_cpp(uint64_t language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == DW_LANG_C_plus_plus_17 || language == DW_LANG_C_plus_plus_20;
}

bool unit_open(struct unit *unit)
{
    if (unit->state != UNIT_FOUND)
        return unit->state == UNIT_OPEN;
    unit->abbreviations = abbreviations_at(unit->file, unit->abbreviations_offset, unit->encoding);
    unit->state = unit->abbreviations ? UNIT_OPEN : UNIT_SPOILED;
    struct entry root;
    if (!unit->abbreviations || !entry_read_at(&root, unit, unit->entries.at))
        return false;
    read_bases(unit, &root);
    uint64_t language = entry_number(&root, SLOT_LANGUAGE, 0);
    unit->is_assembly = language == DW_LANG_Mips_Assembler || language == DW_LANG_Assembly;
    unit->is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
                 language == DW_LANG_C11;
    unit->is_cpp = is_cpp(language);
    unit->counts_from_one = counts_from_one(language);
    unit->has_lines = entry_has(&root, SLOT_LINES);
    unit->lines_offset = entry_number(&root, SLOT_LINES, 0);
    unit->id = entry_number(&root, SLOT_SPLIT_ID, unit->id);
    unit->directory = entry_string(&root, SLOT_DIRECTORY);
    unit->split_name = entry_string(&root, SLOT_SPLIT_NAME);
    return unit->state == UNIT_OPEN;
}

static const char *string_at(struct unit *unit, struct dwarf_file *file, enum section_id section,
                             uint64_t offset)
{
    struct cursor cursor = file_cursor(file, section, offset);
    // With a NUL at the section's end, there is no need to look for this string's.
    if (cursor_left(&cursor) > 0 && cursor.end[-1] == '\0')
        return (const char *)cursor.at;
    unit_spoil(unit, unit->start, "a string of the unit runs past the end of its section");
    return NULL;
}

static uint64_t table_element(struct unit *unit, struct dwarf_file *file, enum section_id section,
                              uint64_t offset, unsigned size)
{
    struct cursor cursor = file_cursor(file, section, offset);
    uint64_t element = cursor_unsigned(&cursor, size);
    if (cursor.failed)
        unit_spoil(unit, unit->start, "an index in the unit lies outside its table");
    return element;
}

const char *unit_string(struct unit *unit, const struct value *value)
{
    struct dwarf_file *file = unit->file;
    unsigned size = unit->encoding.offset_size;
    switch (value->kind) {
    case VALUE_STRING:
        return (const char *)value->bytes;
    case VALUE_STRING_OFFSET:
        return string_at(unit, file, SECTION_STR, value->number);
    case VALUE_LINE_STRING_OFFSET:
        return string_at(unit, file, SECTION_LINE_STR, value->number);
    case VALUE_STRING_INDEX:
        return string_at(unit, file, SECTION_STR,
                         table_element(unit, file, SECTION_STR_OFFSETS,
                                       unit->string_base + value->number * size, size));
    case VALUE_SUPPLEMENT_STRING_OFFSET:
        file = file_supplement(file);
        return file ? string_at(unit, file, SECTION_STR, value->number) : NULL;
    default:
        return NULL;
    }
}

uint64_t unit_address(struct unit *unit, const struct value *value)
{
    bool has_offset = value->kind == VALUE_ADDRESS_INDEX_AND_OFFSET;
    if (value->kind != VALUE_ADDRESS_INDEX && !has_offset)
        return value->number;
    uint64_t index = has_offset ? value->number >> 32 : value->number;
    const struct unit *skeleton = unit_skeleton(unit);
    unsigned size = unit->encoding.address_size;
    return table_element(unit, skeleton->file, SECTION_ADDR, skeleton->address_base + index * size,
                         size) +
           (has_offset ? (uint32_t)value->number : 0);
}
