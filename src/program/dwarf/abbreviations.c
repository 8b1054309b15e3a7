#include "program/dwarf/abbreviations.h"

#include <stdlib.h>

// Attributes that take no room would otherwise make a small unit arbitrarily slow to read.
enum {
    MAX_ATTRIBUTES = 256
};

typedef ARRAY(struct abbreviation) abbreviation_list;

static void extend_strides(struct abbreviation *abbreviation, size_t *current, int size)
{
    struct stride *stride = &abbreviation->strides[*current];
    if (size >= 0 && stride->fixed_size + size <= UINT8_MAX) {
        stride->fixed_size += (uint8_t)size;
    } else if (size < 0 && size != SIZE_IRREGULAR && *current + 1 < MAX_STRIDES) {
        stride->varying_size = (int8_t)size;
        ++*current;
    } else {
        abbreviation->is_irregular = true;
    }
}

// Returns NULL, or a description of the damage.
static const char *read_abbreviation(struct cursor *cursor, struct encoding encoding,
                                     struct abbreviation *abbreviation)
{
    abbreviation->tag = (uint16_t)cursor_uleb(cursor);
    abbreviation->has_children = cursor_u8(cursor);
    abbreviation->attributes = cursor->at;
    size_t stride = 0;
    for (size_t count = 0; count <= MAX_ATTRIBUTES; count++) {
        uint64_t name = cursor_uleb(cursor), form = cursor_uleb(cursor);
        if (form == 0)
            return cursor->failed ? "the table runs past the end of the section" : NULL;
        if (form == DW_FORM_implicit_const)
            cursor_uleb(cursor);
        int size = form_size(form, encoding);
        if (size == SIZE_UNKNOWN)
            return "an attribute has an unknown form";
        extend_strides(abbreviation, &stride, size);
        abbreviation->has_address |= name == DW_AT_low_pc || name == DW_AT_ranges;
        abbreviation->has_location |= name == DW_AT_location;
        abbreviation->ends_with_sibling = name == DW_AT_sibling && form == DW_FORM_ref4;
        abbreviation->is_declaration |= name == DW_AT_declaration;
    }
    return "an entry has more than 256 attributes";
}

static int compare_codes(const void *a, const void *b)
{
    const struct abbreviation *first = a, *second = b;
    return COMPARE(first->code, second->code);
}

static bool read_list(struct dwarf_file *file, uint64_t offset, struct abbreviations *table,
                      abbreviation_list *list)
{
    struct cursor cursor = file_cursor(file, SECTION_ABBREV, offset);
    if (cursor.failed)
        return file_report(file, SECTION_ABBREV, offset, "a unit's table lies outside the section");
    table->end = cursor.end;
    bool in_order = true;
    for (uint64_t code; (code = cursor_uleb(&cursor)) != 0;) {
        struct abbreviation abbreviation = {.code = (uint32_t)code};
        const char *fault = read_abbreviation(&cursor, table->encoding, &abbreviation);
        if (fault)
            return file_report(file, SECTION_ABBREV, offset, fault);
        if (!context_check(file->context, array_push(list, abbreviation)))
            return false;
        in_order &= code == list->count;
    }
    if (!in_order)
        array_sort(list, compare_codes);
    return true;
}

const struct abbreviations *abbreviations_at(struct dwarf_file *file, uint64_t offset,
                                             struct encoding encoding)
{
    // Units that share a table may differ in what its forms' sizes depend on.
    uint64_t key =
        offset << 8 | encoding.address_size << 4 | encoding.offset_size | (encoding.version == 2);
    struct abbreviations *table = map_get_pointer(&file->abbreviations, key);
    if (!table) {
        table = context_allocate(file->context, sizeof *table);
        if (!table ||
            !context_check(file->context, map_put_pointer(&file->abbreviations, key, table)))
            return NULL;
        table->encoding = encoding;
        abbreviation_list list = {0};
        if (read_list(file, offset, table, &list))
            table->items = context_copy(file->context, list.items, list.count * sizeof *list.items);
        table->count = list.count;
        free(list.items);
    }
    return table->items ? table : NULL;
}

const struct abbreviation *abbreviations_search(const struct abbreviations *table, uint64_t code)
{
    struct abbreviation key = {.code = (uint32_t)code};
    return bsearch(&key, table->items, table->count, sizeof key, compare_codes);
}
