#include "program/dwarf/ranges.h"

struct range_reader {
    struct unit *unit;
    struct cursor cursor;
    uint64_t base;
    bool base_is_discarded;
    uint32_t value;
    span_list *list;
};

static bool add_range(struct range_reader *reader, uint64_t start, uint64_t end)
{
    struct dwarf_context *context = reader->unit->file->context;
    return start >= end || !spans_find(context->code, start) ||
           context_check(
               context, array_push(reader->list, (struct address_span){start, end, reader->value}));
}

// A linker gives discarded code the address 0, or the highest address or the one below it.
static void set_base(struct range_reader *reader, uint64_t base)
{
    reader->base = base;
    reader->base_is_discarded = base != 0 && !spans_find(reader->unit->file->context->code, base);
}

static bool add_relative_range(struct range_reader *reader, uint64_t start, uint64_t end)
{
    return reader->base_is_discarded || add_range(reader, reader->base + start, reader->base + end);
}

static uint64_t take_address(struct range_reader *reader)
{
    return cursor_unsigned(&reader->cursor, reader->unit->encoding.address_size);
}

static uint64_t take_indexed_address(struct range_reader *reader)
{
    struct value index = {VALUE_ADDRESS_INDEX, cursor_uleb(&reader->cursor)};
    return unit_address(reader->unit, &index);
}

static bool read_old_list(struct range_reader *reader)
{
    uint64_t base_mark = UINT64_MAX >> (64 - 8 * reader->unit->encoding.address_size);
    for (;;) {
        uint64_t start = take_address(reader), end = take_address(reader);
        if (reader->cursor.failed || (start == 0 && end == 0))
            return !reader->cursor.failed;
        if (start == base_mark)
            set_base(reader, end);
        else if (!add_relative_range(reader, start, end))
            return false;
    }
}

static bool read_list_entry(struct range_reader *reader, uint8_t kind)
{
    struct cursor *cursor = &reader->cursor;
    uint64_t start;
    switch (kind) {
    case DW_RLE_base_address:
        set_base(reader, take_address(reader));
        return true;
    case DW_RLE_base_addressx:
        set_base(reader, take_indexed_address(reader));
        return true;
    case DW_RLE_offset_pair:
        start = cursor_uleb(cursor);
        return add_relative_range(reader, start, cursor_uleb(cursor));
    case DW_RLE_start_end:
        start = take_address(reader);
        return add_range(reader, start, take_address(reader));
    case DW_RLE_start_length:
        start = take_address(reader);
        return add_range(reader, start, start + cursor_uleb(cursor));
    case DW_RLE_startx_endx:
        start = take_indexed_address(reader);
        return add_range(reader, start, take_indexed_address(reader));
    case DW_RLE_startx_length:
        start = take_indexed_address(reader);
        return add_range(reader, start, start + cursor_uleb(cursor));
    default:
        return false;
    }
}

static bool read_list(struct range_reader *reader)
{
    for (uint8_t kind; (kind = cursor_u8(&reader->cursor)) != DW_RLE_end_of_list;) {
        if (!read_list_entry(reader, kind))
            return false;
    }
    return !reader->cursor.failed;
}

static struct cursor find_list(struct unit *unit, const struct value *value)
{
    const struct unit *skeleton = unit->skeleton;
    if (unit->encoding.version < 5 && skeleton)
        return file_cursor(skeleton->file, SECTION_RANGES,
                           skeleton->split_ranges_base + value->number);
    if (unit->encoding.version < 5)
        return file_cursor(unit->file, SECTION_RANGES, value->number);
    if (value->kind != VALUE_LIST_INDEX)
        return file_cursor(unit->file, SECTION_RNGLISTS, value->number);
    unsigned size = unit->encoding.offset_size;
    struct cursor index =
        file_cursor(unit->file, SECTION_RNGLISTS, unit->list_base + value->number * size);
    uint64_t offset = cursor_unsigned(&index, size);
    return index.failed ? index
                        : file_cursor(unit->file, SECTION_RNGLISTS, unit->list_base + offset);
}

bool ranges_append(const struct entry *entry, uint32_t value, span_list *list)
{
    struct unit *unit = entry->unit;
    struct range_reader reader = {.unit = unit, .value = value, .list = list};
    if (entry_has(entry, SLOT_RANGES)) {
        reader.cursor = find_list(unit, &entry->values[SLOT_RANGES]);
        set_base(&reader, unit_skeleton(unit)->base_address);
        return (unit->encoding.version < 5 ? read_old_list(&reader) : read_list(&reader)) ||
               unit_spoil(unit, entry->start, "an entry's list of address ranges is damaged");
    }
    if (!entry_has(entry, SLOT_LOW_PC) || !entry_has(entry, SLOT_HIGH_PC))
        return true;
    const struct value *high = &entry->values[SLOT_HIGH_PC];
    uint64_t start = unit_address(unit, &entry->values[SLOT_LOW_PC]);
    return add_range(&reader, start,
                     high->kind == VALUE_CONSTANT ? start + high->number
                                                  : unit_address(unit, high));
}
