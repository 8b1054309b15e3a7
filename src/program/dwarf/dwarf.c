#include "program/dwarf/dwarf.h"

#include "program/dwarf/line_table.h"

bool dwarf_open(struct dwarf *dwarf, const struct elf *elf)
{
    dwarf->units.file = dwarf->globals.file = dwarf->folded.file =
        file_open(&dwarf->context, elf, "");
    return dwarf->units.file != NULL;
}

void dwarf_close(struct dwarf *dwarf)
{
    unit_index_free(&dwarf->units);
    folded_free(&dwarf->folded);
    globals_free(&dwarf->globals);
    context_free(&dwarf->context);
}

bool dwarf_has_lines(const struct dwarf *dwarf)
{
    const struct section *sections = dwarf->units.file->sections;
    return sections[SECTION_INFO].size > 0 && sections[SECTION_LINE].size > 0;
}

const struct subprogram *dwarf_locate(struct dwarf *dwarf, uint64_t address, frame_list *frames,
                                      bool *is_assembly)
{
    struct unit *unit = unit_index_find(&dwarf->units, address);
    if (!unit)
        return NULL;
    line_table_find(unit, address, &frames->items[0]);
    const struct subprogram *function = scopes_find(unit, address, frames);
    *is_assembly = unit->is_assembly;
    if (unit->state == UNIT_OPEN)
        return function;
    frames->count = 1;
    frames->items[0] = (struct frame){0};
    return NULL;
}

const char *dwarf_find_path(struct dwarf *dwarf, uint64_t address, const char *ending)
{
    struct unit *unit = unit_index_find(&dwarf->units, address);
    const struct line_header *header = unit ? line_header_of(unit) : NULL;
    for (size_t file = 0; header && file <= header->file_count; file++) {
        const char *path = line_header_path(unit, file);
        if (path && *path == '/' && text_ends_with(text_of(path), ending))
            return path;
    }
    return NULL;
}

struct line_lister {
    struct dwarf *dwarf;
    struct unit *unit;
    line_span_list *lines;
};

static bool list_sequence(void *context, const struct line_sequence *sequence)
{
    struct line_lister *lister = context;
    // A copy that the linker dropped may have been given the address of the one that it kept.
    if (unit_index_find(&lister->dwarf->units, sequence->start) != lister->unit &&
        !folded_has_code_at(&lister->dwarf->folded, lister->unit, sequence->start))
        return true;
    for (struct line_row row = sequence->marks[0], next; !row.is_end; row = next) {
        next = line_program_next(lister->unit->line_header, &row);
        struct line_span span = {
            .start = row.address,
            .end = next.address,
            .path = line_header_path(lister->unit, row.file),
            .line = row.line,
            .is_statement = row.is_statement,
        };
        if (span.path && span.line > 0 &&
            !context_check(&lister->dwarf->context, array_push(lister->lines, span)))
            return false;
    }
    return true;
}

bool dwarf_list_lines(struct dwarf *dwarf, size_t index, line_span_list *lines)
{
    struct line_lister lister = {dwarf, unit_numbered(dwarf->units.file, index), lines};
    size_t count = lines->count;
    if (lister.unit && lister.unit->type != DW_UT_type && lister.unit->type != DW_UT_partial &&
        !line_table_each_sequence(lister.unit, list_sequence, &lister))
        lines->count = count;
    return lister.unit != NULL;
}

bool dwarf_list_paths(struct dwarf *dwarf, struct names *paths)
{
    struct unit *unit;
    for (size_t i = 0, number; (unit = unit_numbered(dwarf->units.file, i)); i++) {
        const struct line_header *header = line_header_of(unit);
        for (size_t file = 0; header && file <= header->file_count; file++) {
            const char *path = line_header_path(unit, file);
            if (path && !names_add(paths, text_of(path), &number))
                return false;
        }
    }
    return !dwarf->context.out_of_memory;
}
