#include "program/dwarf/unit_index.h"

#include "program/dwarf/line_table.h"
#include "program/dwarf/overlay.h"
#include "program/dwarf/ranges.h"

#include <stdlib.h>
#include <sys/param.h>

struct index_builder {
    struct unit_index *index;
    span_list spans;
    ARRAY(uint64_t) offsets; // by the value of a span less one
};

static bool add_range(struct index_builder *builder, uint64_t unit, uint64_t start, uint64_t end)
{
    struct unit_index *index = builder->index;
    if (start >= end || !spans_find(index->file->context->code, start))
        return true;
    if (start == 0)
        return map_put(&index->at_zero, unit, MAX(end, map_get(&index->at_zero, unit)));
    return array_push(&builder->offsets, unit) &&
           array_push(&builder->spans,
                      (struct address_span){start, end, (uint32_t)builder->offsets.count});
}

// Where units overlap, the later start wins, because linker relaxation leaves the length of an
// assembly unit too large. Of units that share a C++ inline function, the first has the copy kept.
static bool finish(struct index_builder *builder, struct unit_ranges *ranges)
{
    struct arena *storage = &builder->index->file->context->storage;
    span_list *spans = &builder->spans;
    for (size_t i = 0; i < spans->count / 2; i++) {
        struct address_span span = spans->items[i];
        spans->items[i] = spans->items[spans->count - 1 - i];
        spans->items[spans->count - 1 - i] = span;
    }
    uint64_t *offsets = arena_allocate(storage, spans->count * sizeof *offsets);
    if (!offsets || !span_list_sort(spans))
        return false;
    for (size_t i = 0; i < spans->count; i++) {
        offsets[i] = builder->offsets.items[spans->items[i].value - 1];
        spans->items[i].value = (uint32_t)i + 1;
    }
    ranges->offsets = offsets;
    return spans_build(&ranges->spans, spans, storage);
}

// A set that makes no sense is passed over: its unit then counts as not listed.
static bool read_listed_set(struct index_builder *builder, struct dwarf_record *set)
{
    struct cursor *cursor = &set->body;
    uint16_t version = cursor_u16(cursor);
    uint64_t unit = cursor_unsigned(cursor, set->offset_size);
    unsigned size = cursor_u8(cursor), selector_size = cursor_u8(cursor);
    if (version != 2 || (size != 2 && size != 4 && size != 8) || selector_size != 0)
        return true;
    unsigned header_size = set->offset_size == 4 ? 12 : 24;
    cursor_bytes(cursor, -header_size % (2 * size));
    // A pair of zeros does not end the set: discarded code leaves such pairs.
    while (cursor_left(cursor) >= 2 * size) {
        uint64_t start = cursor_unsigned(cursor, size), length = cursor_unsigned(cursor, size);
        if (length > 0 && !(map_put(&builder->index->listed_units, unit, true) &&
                            add_range(builder, unit, start, start + length)))
            return false;
    }
    return true;
}

static bool read_listed(struct index_builder *builder)
{
    struct dwarf_record set;
    for (uint64_t offset = 0; file_record(builder->index->file, SECTION_ARANGES, offset, &set);
         offset = set.end) {
        if (!read_listed_set(builder, &set))
            return false;
    }
    return true;
}

struct sequence_target {
    struct index_builder *builder;
    uint64_t unit;
};

static bool add_sequence(void *context, const struct line_sequence *sequence)
{
    const struct sequence_target *target = context;
    return context_check(target->builder->index->file->context,
                         add_range(target->builder, target->unit, sequence->start, sequence->end));
}

static bool add_unit(struct index_builder *builder, struct unit *unit)
{
    struct entry root;
    if (!unit_open(unit) || !entry_read_at(&root, unit, unit->entries.at))
        return true;
    // In DWARF 2 a unit cannot state that its code is in several places.
    if (unit->encoding.version == 2 && !entry_has(&root, SLOT_RANGES)) {
        line_program_run(unit, add_sequence, &(struct sequence_target){builder, unit->offset});
        return true;
    }
    span_list ranges = {0};
    bool added = true;
    ranges_append(&root, 1, &ranges);
    for (size_t i = 0; added && i < ranges.count; i++)
        added = add_range(builder, unit->offset, ranges.items[i].start, ranges.items[i].end);
    free(ranges.items);
    return added;
}

static bool read_unlisted(struct index_builder *builder)
{
    struct unit *unit;
    for (size_t i = 0; (unit = unit_numbered(builder->index->file, i)); i++) {
        bool has_code = unit->type == DW_UT_compile || unit->type == DW_UT_skeleton;
        if (has_code && !map_get(&builder->index->listed_units, unit->offset) &&
            !add_unit(builder, unit))
            return false;
    }
    return true;
}

static struct unit *find_in(struct unit_index *index, struct unit_ranges *ranges,
                            bool (*read)(struct index_builder *builder), uint64_t address)
{
    if (!ranges->is_built) {
        ranges->is_built = true;
        struct index_builder builder = {.index = index};
        context_check(index->file->context, read(&builder) && finish(&builder, ranges));
        free(builder.spans.items);
        free(builder.offsets.items);
    }
    uint32_t number = spans_find(&ranges->spans, address);
    return number ? unit_starting_at(index->file, ranges->offsets[number - 1]) : NULL;
}

// Any number of units claim address 0. The right one has a live row at the address, and compiled
// code, which can be checked against the symbols, goes before assembly.
static struct unit *find_at_zero(struct unit_index *index, uint64_t address)
{
    struct unit *best = NULL;
    for (size_t i = 0; i < index->at_zero.capacity; i++) {
        const struct map_slot *claim = &index->at_zero.slots[i];
        struct unit *unit =
            address < claim->value ? unit_starting_at(index->file, claim->key) : NULL;
        struct frame unused;
        if (!unit || !unit_open(unit) || !line_table_find(unit, address, &unused))
            continue;
        if (!unit->is_assembly)
            return unit;
        if (!best || unit->offset < best->offset)
            best = unit;
    }
    return best;
}

struct unit *unit_index_find(struct unit_index *index, uint64_t address)
{
    if (index->file->context->is_overlay)
        return overlay_find_unit(index->file, address);
    struct unit *unit = find_in(index, &index->listed, read_listed, address);
    // An assembly unit may reach too far, over a unit that is not listed.
    struct frame unused;
    if (unit && (!unit_open(unit) || !unit->is_assembly || line_table_find(unit, address, &unused)))
        return unit->state == UNIT_OPEN ? unit : NULL;
    unit = find_in(index, &index->unlisted, read_unlisted, address);
    unit = unit ? unit : find_at_zero(index, address);
    return unit && unit_open(unit) ? unit : NULL;
}

void unit_index_free(struct unit_index *index)
{
    map_free(&index->listed_units);
    map_free(&index->at_zero);
}
