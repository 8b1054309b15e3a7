#include "program/dwarf/file.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const section_names[SECTION_COUNT] = {
    [SECTION_INFO] = "info",
    [SECTION_TYPES] = "types",
    [SECTION_ABBREV] = "abbrev",
    [SECTION_STR] = "str",
    [SECTION_STR_OFFSETS] = "str_offsets",
    [SECTION_LINE] = "line",
    [SECTION_LINE_STR] = "line_str",
    [SECTION_ADDR] = "addr",
    [SECTION_RANGES] = "ranges",
    [SECTION_RNGLISTS] = "rnglists",
    [SECTION_ARANGES] = "aranges",
};

void *context_allocate(struct dwarf_context *context, size_t size)
{
    void *memory = arena_allocate(&context->storage, size);
    context_check(context, memory);
    return memory;
}

void *context_copy(struct dwarf_context *context, const void *bytes, size_t size)
{
    void *copy = arena_copy(&context->storage, bytes, size);
    context_check(context, copy);
    return copy;
}

const char *context_intern(struct dwarf_context *context, struct buffer *buffer)
{
    size_t number;
    bool added = !buffer->failed && names_add(&context->strings, buffer_text(buffer), &number);
    buffer_free(buffer);
    return context_check(context, added) ? context->strings.list.items[number].start : NULL;
}

static void file_free(struct dwarf_file *file)
{
    for (size_t id = 0; id < SECTION_COUNT; id++)
        section_free(&file->sections[id]);
    map_free(&file->abbreviations);
    map_free(&file->units);
    map_free(&file->type_units);
    free(file->chain.items);
    elf_close(&file->owned);
}

void context_free(struct dwarf_context *context)
{
    for (size_t i = 0; i < context->files.count; i++)
        file_free(context->files.items[i]);
    free(context->files.items);
    map_free(&context->split_units);
    map_free(&context->split_types);
    map_free(&context->type_views);
    map_free(&context->tidy_paths);
    names_free(&context->strings);
    arena_free(&context->storage);
}

void context_report_missing(struct dwarf_context *context, const char *path, const char *loss)
{
    if (!context->warned_of_missing_file && !context->out_of_memory)
        warner_send(&context->options->warner,
                    "%s: part of its debug info is in %s, which is missing or from another build, "
                    "so %s; --debug-dir names a folder to search",
                    context->elf->path, path, loss);
    context->warned_of_missing_file = true;
}

struct dwarf_file *file_open(struct dwarf_context *context, const struct elf *elf,
                             const char *suffix)
{
    struct dwarf_file *file = context_allocate(context, sizeof *file);
    if (!file || !context_check(context, array_push(&context->files, file)))
        return NULL;
    file->context = context;
    file->elf = elf;
    for (size_t id = 0; id < SECTION_COUNT; id++)
        file->sections[id] = section_find(elf, section_names[id], suffix);
    // No linker sees a .dwo file, so each of gcc's type units stays in a section of its own.
    for (size_t id = SECTION_INFO; *suffix && id <= SECTION_TYPES; id++)
        context_check(context, section_join(&file->sections[id], elf, section_names[id], suffix));
    return file;
}

struct dwarf_file *file_adopt(struct dwarf_context *context, struct elf *elf, const char *suffix)
{
    struct dwarf_file *file = file_open(context, elf, suffix);
    if (file) {
        file->owned = *elf;
        file->elf = &file->owned;
        for (size_t id = 0; id < SECTION_COUNT; id++)
            file->sections[id].elf = file->elf;
    } else {
        elf_close(elf);
    }
    return file;
}

struct dwarf_file *file_supplement(struct dwarf_file *file)
{
    struct dwarf_context *context = file->context;
    if (!context->sought_supplement) {
        context->sought_supplement = true;
        struct elf elf;
        const char *name;
        if (debug_files_open_supplement(&elf, file->elf, context_search(context), &name))
            context->supplement = file_adopt(context, &elf, "");
        else
            context_report_missing(context, name, "some names are unknown");
    }
    return context->supplement;
}

bool file_report(struct dwarf_file *file, enum section_id id, uint64_t offset, const char *fault)
{
    struct dwarf_context *context = file->context;
    if (!context->warned_of_damage && !context->out_of_memory)
        warner_send(&context->options->warner,
                    "%s: .debug_%s at offset 0x%" PRIx64
                    ": %s; the code that it describes is named from symbols alone",
                    file->elf->path, section_names[id], offset, fault);
    context->warned_of_damage = true;
    return false;
}

// From the offset to at least `end`, if the section has that much.
static struct cursor cursor_through(struct dwarf_file *file, enum section_id id, uint64_t offset,
                                    uint64_t end)
{
    struct section *section = &file->sections[id];
    enum unpack_result result = section->packing ? section_unpack(section, end) : UNPACK_DONE;
    context_check(file->context, result != UNPACK_NO_MEMORY);
    if (result != UNPACK_DONE)
        file_report(file, id, section->ready.length,
                    result == UNPACK_DAMAGED ? "the compressed data is damaged"
                                             : "the compression is neither zlib nor zstd");
    struct cursor cursor = elf_cursor(file->elf, section->ready);
    cursor_bytes(&cursor, offset);
    return cursor;
}

struct cursor file_cursor(struct dwarf_file *file, enum section_id id, uint64_t offset)
{
    return cursor_through(file, id, offset, UINT64_MAX);
}

bool file_record(struct dwarf_file *file, enum section_id id, uint64_t offset,
                 struct dwarf_record *record)
{
    struct cursor cursor = cursor_through(file, id, offset, offset + 12);
    uint64_t length = cursor_u32(&cursor);
    bool is_dwarf64 = length == UINT32_MAX;
    if (is_dwarf64)
        length = cursor_u64(&cursor);
    if (cursor.failed || length > file->sections[id].size)
        return false;
    uint64_t start = offset + (is_dwarf64 ? 12 : 4);
    cursor = cursor_through(file, id, start, start + length);
    *record =
        (struct dwarf_record){cursor_part(&cursor, length), is_dwarf64 ? 8 : 4, start + length};
    return !cursor.failed;
}
