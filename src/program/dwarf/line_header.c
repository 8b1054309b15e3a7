#include "program/dwarf/line_header.h"

#include "program/dwarf/source_path.h"

#include <ctype.h>
#include <stdlib.h>

struct path_entry {
    const char *name; // NULL if it is in a file that is missing
    uint64_t directory;
    const char *path; // once it has been asked for
};

typedef ARRAY(struct path_entry) path_list;

struct header_reader {
    struct unit *unit;
    struct cursor cursor;
    struct encoding encoding;
    path_list list;
};

static bool add_entry(struct header_reader *reader, struct path_entry entry)
{
    return context_check(reader->unit->file->context, array_push(&reader->list, entry));
}

static bool read_old_list(struct header_reader *reader, bool lists_files)
{
    struct cursor *cursor = &reader->cursor;
    for (const char *name; *(name = cursor_string(cursor));) {
        struct path_entry entry = {name};
        if (lists_files) {
            entry.directory = cursor_uleb(cursor);
            cursor_uleb(cursor); // time
            cursor_uleb(cursor); // size
        }
        if (!add_entry(reader, entry))
            return false;
    }
    return true;
}

static bool read_list(struct header_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    struct {
        uint64_t content, form;
    } columns[UINT8_MAX];
    size_t column_count = cursor_u8(cursor);
    for (size_t i = 0; i < column_count; i++) {
        columns[i].content = cursor_uleb(cursor);
        columns[i].form = cursor_uleb(cursor);
    }
    uint64_t count = cursor_uleb(cursor);
    if (count > cursor_left(cursor))
        return false;
    while (count-- > 0 && !cursor->failed) {
        struct path_entry entry = {0};
        for (size_t i = 0; i < column_count; i++) {
            struct value value;
            form_read(cursor, columns[i].form, reader->encoding, &value);
            if (columns[i].content == DW_LNCT_path)
                entry.name = unit_string(reader->unit, &value);
            else if (columns[i].content == DW_LNCT_directory_index)
                entry.directory = value.number;
        }
        if (!add_entry(reader, entry))
            return false;
    }
    return true;
}

static bool read_paths(struct header_reader *reader, struct line_header *header)
{
    path_list *list = &reader->list;
    header->counts_from_zero = reader->encoding.version == 5;
    if (!(header->counts_from_zero ? read_list(reader) : read_old_list(reader, false)))
        return false;
    header->directory_count = list->count;
    if (!(header->counts_from_zero ? read_list(reader) : read_old_list(reader, true)))
        return false;
    header->file_count = list->count - header->directory_count;
    header->directories =
        context_copy(reader->unit->file->context, list->items, list->count * sizeof *list->items);
    if (!header->directories)
        return false;
    header->files = header->directories + header->directory_count;
    return !reader->cursor.failed;
}

// Returns NULL, or a description of the damage.
static const char *read_header(struct unit *unit, struct line_header *header)
{
    struct dwarf_record record;
    if (!file_record(unit->file, SECTION_LINE, unit->lines_offset, &record))
        return "the line table runs past the end of the section";
    uint16_t version = cursor_u16(&record.body);
    if (version < 2 || version > 5)
        return "the line table's DWARF version is not one of 2 to 5";
    if (version == 5)
        cursor_bytes(&record.body, 2); // the sizes of an address and a segment selector
    struct header_reader reader = {
        .unit = unit,
        .cursor = cursor_part(&record.body, cursor_unsigned(&record.body, record.offset_size)),
        .encoding = {(uint8_t)version, unit->encoding.address_size, record.offset_size},
    };
    struct cursor *cursor = &reader.cursor;
    header->program = record.body;
    header->instruction_size = cursor_u8(cursor);
    if (version >= 4)
        cursor_u8(cursor); // operations in an instruction, for VLIW
    header->default_is_statement = cursor_u8(cursor);
    header->line_base = (int8_t)cursor_u8(cursor);
    header->line_range = cursor_u8(cursor);
    header->opcode_base = cursor_u8(cursor);
    header->operand_counts = cursor_bytes(cursor, header->opcode_base - UINT64_C(1));
    bool is_sound = header->line_range > 0 && read_paths(&reader, header);
    free(reader.list.items);
    return is_sound ? NULL : "the line table's header is damaged";
}

bool line_header_spoil(struct unit *unit, const char *fault)
{
    unit->state = UNIT_SPOILED;
    return file_report(unit->file, SECTION_LINE, unit->lines_offset, fault);
}

const struct line_header *line_header_of(struct unit *unit)
{
    if (unit->line_header || !unit_open(unit) || !unit->has_lines)
        return unit->line_header;
    struct line_header header = {0};
    const char *fault = read_header(unit, &header);
    if (fault)
        line_header_spoil(unit, fault);
    else
        unit->line_header = context_copy(unit->file->context, &header, sizeof header);
    return unit->line_header;
}

// Firmware is often built on Windows.
static bool is_absolute(const char *path)
{
    if (isalpha((unsigned char)path[0]) && path[1] == ':')
        return path[2] == '/' || path[2] == '\\';
    return path[0] == '/' || (path[0] == '\\' && path[1] == '\\');
}

static void add_component(struct buffer *path, const char *component)
{
    if (!component || !*component)
        return;
    if (is_absolute(component))
        path->length = 0;
    if (path->length > 0 && path->bytes[path->length - 1] != '/')
        buffer_add_char(path, '/');
    buffer_add(path, component);
}

const char *line_header_path(struct unit *unit, uint64_t file)
{
    unit = unit_skeleton(unit);
    const struct line_header *header = line_header_of(unit);
    uint64_t first = header && header->counts_from_zero ? 0 : 1;
    if (!header || file - first >= header->file_count)
        return NULL;
    struct path_entry *entry = &header->files[file - first];
    if (entry->path || !entry->name)
        return entry->path;
    struct buffer path = {0};
    // In DWARF 5, directory 0 is the compilation directory itself.
    if (!header->counts_from_zero || entry->directory != 0)
        add_component(&path, unit->directory);
    if (entry->directory - first < header->directory_count)
        add_component(&path, header->directories[entry->directory - first].name);
    add_component(&path, entry->name);
    struct dwarf_context *context = unit->file->context;
    return entry->path = source_path_tidy(context, context_intern(context, &path));
}
