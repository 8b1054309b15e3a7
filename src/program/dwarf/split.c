#include "program/dwarf/split.h"

// The index of a package (DWARF 5, section 7.3.5.3): for each unit a row, for each section a
// column.
struct package_index {
    uint32_t column_count, row_count, slot_count;
    struct cursor ids, rows, columns, offsets, sizes;
};

static struct package_index read_package_index(const struct elf *elf, bool of_types)
{
    const struct elf_section *section =
        elf_section_named(elf, of_types ? ".debug_tu_index" : ".debug_cu_index");
    struct cursor cursor = elf_cursor(elf, section ? section->contents : text_of(""));
    struct package_index index;
    cursor_u32(&cursor); // version
    index.column_count = cursor_u32(&cursor);
    index.row_count = cursor_u32(&cursor);
    index.slot_count = cursor_u32(&cursor);
    uint64_t row_size = 4 * (uint64_t)index.column_count;
    index.ids = cursor_part(&cursor, 8 * (uint64_t)index.slot_count);
    index.rows = cursor_part(&cursor, 4 * (uint64_t)index.slot_count);
    index.columns = cursor_part(&cursor, row_size);
    index.offsets = cursor_part(&cursor, row_size * index.row_count);
    index.sizes = cursor_part(&cursor, row_size * index.row_count);
    return index;
}

static void list_rows(struct dwarf_context *context, bool of_types, struct map *rows)
{
    struct package_index index = read_package_index(context->package->elf, of_types);
    while (cursor_left(&index.rows) > 0) {
        uint64_t id = cursor_u64(&index.ids), row = cursor_u32(&index.rows);
        if (row && !context_check(context, map_put(rows, id, row)))
            break;
    }
}

static struct dwarf_file *open_package(struct dwarf_context *context)
{
    if (context->sought_package)
        return context->package;
    context->sought_package = true;
    struct elf elf;
    if (!debug_files_open_package(&elf, context->elf, context_search(context)) ||
        !(context->package = file_adopt(context, &elf, ".dwo")))
        return NULL;
    list_rows(context, false, &context->split_units);
    list_rows(context, true, &context->split_types);
    return context->package;
}

static void share_section(struct dwarf_file *view, struct dwarf_file *package, enum section_id id,
                          uint64_t offset, uint64_t size)
{
    struct cursor rest = file_cursor(package, id, offset);
    struct cursor part = cursor_part(&rest, size);
    size = cursor_left(&part);
    section_free(&view->sections[id]);
    view->sections[id] = (struct section){.size = size, .ready = {(const char *)part.at, size}};
}

// A unit's parts of the package's sections, as if they were a .dwo file.
static struct dwarf_file *view_of_package(struct dwarf_context *context, uint64_t id, bool is_type)
{
    static const enum section_id sections[] = {
        [DW_SECT_TYPES] = SECTION_TYPES,
        [DW_SECT_ABBREV] = SECTION_ABBREV,
        [DW_SECT_STR_OFFSETS] = SECTION_STR_OFFSETS,
        [DW_SECT_RNGLISTS] = SECTION_RNGLISTS,
    };
    struct dwarf_file *package = open_package(context);
    uint64_t row = map_get(is_type ? &context->split_types : &context->split_units, id);
    struct dwarf_file *view = row ? file_open(context, package->elf, ".dwo") : NULL;
    if (!view)
        return NULL;
    share_section(view, package, SECTION_STR, 0, package->sections[SECTION_STR].size);
    struct package_index index = read_package_index(package->elf, is_type);
    share_section(view, package, SECTION_INFO, 0, 0);
    share_section(view, package, SECTION_TYPES, 0, 0);
    cursor_bytes(&index.offsets, (row - 1) * index.column_count * 4);
    cursor_bytes(&index.sizes, (row - 1) * index.column_count * 4);
    while (cursor_left(&index.columns) > 0) {
        uint32_t column = cursor_u32(&index.columns);
        uint32_t offset = cursor_u32(&index.offsets), size = cursor_u32(&index.sizes);
        if (column == DW_SECT_INFO)
            share_section(view, package, SECTION_INFO, offset, size);
        else if (column < COUNT_OF(sections) && sections[column])
            share_section(view, package, sections[column], offset, size);
    }
    return view;
}

static struct unit *unit_for(struct unit *skeleton, struct dwarf_file *file)
{
    struct unit *unit;
    for (size_t i = 0; file && (unit = unit_numbered(file, i)); i++) {
        if (unit->type == DW_UT_type)
            continue;
        unit->skeleton = skeleton;
        if (unit_open(unit) && unit->id == skeleton->id)
            return unit;
    }
    return NULL;
}

static bool accept_split_file(void *context, struct elf *elf)
{
    struct unit *skeleton = context;
    skeleton->split = unit_for(skeleton, file_adopt(skeleton->file->context, elf, ".dwo"));
    return skeleton->split != NULL;
}

struct unit *split_full_unit(struct unit *unit)
{
    struct dwarf_context *context = unit->file->context;
    // An assembler that is told to split writes a whole unit, and no name.
    if (unit_open(unit) && unit->split_name && !unit->sought_split) {
        unit->sought_split = true;
        unit->split = unit_for(unit, view_of_package(context, unit->id, false));
        if (!unit->split &&
            !debug_files_offer_split(context->elf, context_search(context), unit->directory,
                                     unit->split_name, accept_split_file, unit))
            context_report_missing(context, unit->split_name, "inlined calls are unknown");
    }
    return unit->split ? unit->split : unit;
}

struct unit *split_type_unit(struct dwarf_file *file, uint64_t signature)
{
    struct dwarf_context *context = file->context;
    if (!map_get(&context->split_types, signature))
        return NULL;
    struct dwarf_file *view = map_get_pointer(&context->type_views, signature);
    if (!view && (!(view = view_of_package(context, signature, true)) ||
                  !context_check(context, map_put_pointer(&context->type_views, signature, view))))
        return NULL;
    return view == file ? NULL : unit_with_signature(view, signature);
}
