#include "program/elf.h"

#include "program/spans.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    // A file up to this size is copied, so that nothing done to it later can fault the process.
    LARGEST_COPY = 1 << 20
};

struct header_table {
    uint64_t offset, count, entry_size;
};

struct layout {
    struct header_table segments, sections;
    uint64_t names_index;
};

static bool damaged(const struct elf *elf, const char *fault, struct error *error)
{
    return error_set(error, "%s: the ELF file is damaged: %s", elf->path, fault);
}

static bool cut_short(const struct elf *elf, const char *part, struct error *error)
{
    return error_set(error,
                     "%s: the ELF file is cut short or damaged: it ends at byte %zu, before "
                     "the end of %s",
                     elf->path, elf->bytes.length, part);
}

static bool take_part(const struct elf *elf, uint64_t offset, uint64_t size, struct text *part)
{
    if (size > 0 && (offset > elf->bytes.length || size > elf->bytes.length - offset))
        return false;
    *part = (struct text){elf->bytes.start + (size ? offset : 0), size};
    return true;
}

static void *load(int descriptor, size_t size)
{
    if (size > LARGEST_COPY)
        return mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    ssize_t got = 1;
    for (size_t done = 0; copy != MAP_FAILED && done < size && got > 0; done += (size_t)got) {
        if ((got = read(descriptor, copy + done, size - done)) < 0) {
            munmap(copy, size);
            return MAP_FAILED;
        }
    }
    return copy;
}

void elf_release(const struct elf *elf, struct text part)
{
    size_t page = (size_t)getpagesize(), offset = (size_t)(part.start - elf->bytes.start);
    // A copy would be lost, whereas a mapping is read again from the file.
    if (elf->bytes.length > LARGEST_COPY && offset < elf->bytes.length)
        madvise((char *)part.start - offset % page, part.length + offset % page, MADV_DONTNEED);
}

static bool map_file(struct elf *elf, struct error *error)
{
    // Debug info chooses some of these paths, and merely opening a device can have effects.
    struct stat status;
    if (stat(elf->path, &status) != 0)
        return error_system(error, elf->path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s: an ELF file must be a regular file, and this is %s", elf->path,
                         S_ISDIR(status.st_mode) ? "a directory" : "a pipe or device");
    if (status.st_size == 0)
        return error_set(error, "%s: not an ELF file: it is empty", elf->path);
    int descriptor = open(elf->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    // Its size is asked again, in case a linker has just replaced it.
    void *bytes = descriptor < 0 || fstat(descriptor, &status) != 0
                      ? MAP_FAILED
                      : load(descriptor, (size_t)status.st_size);
    elf->status = status;
    if (bytes == MAP_FAILED)
        error_system(error, elf->path);
    else
        elf->bytes = (struct text){bytes, (size_t)status.st_size};
    if (descriptor >= 0)
        close(descriptor);
    return bytes != MAP_FAILED;
}

static bool read_header(struct elf *elf, struct layout *layout, struct error *error)
{
    if (!text_starts_with(elf->bytes, ELFMAG))
        return error_set(error, "%s: not an ELF file", elf->path);
    struct cursor cursor = elf_cursor(elf, elf->bytes);
    const uint8_t *identity = cursor_bytes(&cursor, EI_NIDENT);
    if (!identity)
        return cut_short(elf, "its header", error);
    if (identity[EI_CLASS] != ELFCLASS32 && identity[EI_CLASS] != ELFCLASS64)
        return damaged(elf, "its class is neither 32-bit nor 64-bit", error);
    if (identity[EI_DATA] != ELFDATA2LSB && identity[EI_DATA] != ELFDATA2MSB)
        return damaged(elf, "its byte order is unknown", error);
    elf->word_size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    elf->big_endian = cursor.big_endian = identity[EI_DATA] == ELFDATA2MSB;
    elf->type = cursor_u16(&cursor);
    elf->isa = isa_of_elf(cursor_u16(&cursor), elf->word_size, elf->big_endian);
    cursor_u32(&cursor); // version
    elf->entry = cursor_unsigned(&cursor, elf->word_size);
    layout->segments.offset = cursor_unsigned(&cursor, elf->word_size);
    layout->sections.offset = cursor_unsigned(&cursor, elf->word_size);
    if (cursor_u32(&cursor) & isa_info(elf->isa)->elf.undecoded_flags)
        elf->isa = ISA_UNKNOWN;
    cursor_u16(&cursor); // the size of this header
    layout->segments.entry_size = cursor_u16(&cursor);
    layout->segments.count = cursor_u16(&cursor);
    layout->sections.entry_size = cursor_u16(&cursor);
    layout->sections.count = cursor_u16(&cursor);
    layout->names_index = cursor_u16(&cursor);
    return !cursor.failed || cut_short(elf, "its header", error);
}

static struct cursor table_entry(const struct elf *elf, const struct header_table *table,
                                 uint64_t index)
{
    struct cursor cursor = elf_cursor(elf, elf->bytes);
    cursor_bytes(&cursor, table->offset);
    cursor_bytes(&cursor, index * table->entry_size);
    return cursor_part(&cursor, table->entry_size);
}

static bool read_section(struct elf *elf, const struct header_table *table, uint64_t index,
                         struct text names, struct elf_section *section, struct error *error)
{
    struct cursor cursor = table_entry(elf, table, index);
    if (cursor.failed)
        return cut_short(elf, "its section table", error);
    uint32_t name = cursor_u32(&cursor);
    *section = (struct elf_section){.name = name < names.length ? names.start + name : ""};
    section->type = cursor_u32(&cursor);
    section->flags = cursor_unsigned(&cursor, elf->word_size);
    section->address = cursor_unsigned(&cursor, elf->word_size);
    uint64_t offset = cursor_unsigned(&cursor, elf->word_size);
    section->size = cursor_unsigned(&cursor, elf->word_size);
    section->link = cursor_u32(&cursor);
    if (cursor.failed)
        return damaged(elf, "its section headers are too small", error);
    bool stored = section->type != SHT_NOBITS && section->type != SHT_NULL;
    return take_part(elf, offset, stored ? section->size : 0, &section->contents) ||
           cut_short(elf, "a section", error);
}

static bool read_sections(struct elf *elf, const struct layout *layout, struct error *error)
{
    const struct header_table *table = &layout->sections;
    if (table->offset == 0)
        return true;
    // Numbers too large for the file's header are kept in section 0.
    struct elf_section section;
    if (!read_section(elf, table, 0, (struct text){0}, &section, error))
        return false;
    uint64_t count = table->count ? table->count : section.size;
    uint64_t names_index = layout->names_index == SHN_XINDEX ? section.link : layout->names_index;
    if (names_index >= count)
        return damaged(elf, "the section that names the sections does not exist", error);
    if (!read_section(elf, table, names_index, (struct text){0}, &section, error))
        return false;
    struct text names = string_table_of(section.contents);
    for (uint64_t i = 0; i < count; i++) {
        if (!read_section(elf, table, i, names, &section, error))
            return false;
        if (!array_push(&elf->sections, section))
            return error_no_memory(error);
    }
    return true;
}

static void find_build_id(struct elf *elf, struct text notes)
{
    struct cursor cursor = elf_cursor(elf, notes);
    while (cursor_left(&cursor) > 0) {
        uint64_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const uint8_t *name = cursor_bytes(&cursor, name_size + -name_size % 4);
        const uint8_t *value = cursor_bytes(&cursor, size);
        if (name && value && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            elf->build_id = (struct text){(const char *)value, size};
        cursor_bytes(&cursor, -size % 4);
    }
}

static bool read_segments(struct elf *elf, const struct header_table *table, struct error *error)
{
    for (uint64_t i = 0; i < table->count; i++) {
        struct cursor cursor = table_entry(elf, table, i);
        if (cursor.failed)
            return cut_short(elf, "its segment table", error);
        uint32_t type = cursor_u32(&cursor);
        uint32_t flags = elf->word_size == 8 ? cursor_u32(&cursor) : 0;
        uint64_t offset = cursor_unsigned(&cursor, elf->word_size);
        struct elf_segment segment = {.address = cursor_unsigned(&cursor, elf->word_size),
                                      .offset = offset};
        cursor_bytes(&cursor, elf->word_size); // the physical address
        uint64_t stored_size = cursor_unsigned(&cursor, elf->word_size);
        segment.size = cursor_unsigned(&cursor, elf->word_size);
        segment.executable = (elf->word_size == 8 ? flags : cursor_u32(&cursor)) & PF_X;
        if (cursor.failed)
            return damaged(elf, "its segment headers are too small", error);
        // A separate debug file may keep the segment table of the program, without the contents.
        if (!take_part(elf, offset, stored_size, &segment.contents) && elf->sections.count == 0)
            return cut_short(elf, "a segment", error);
        if (type == PT_NOTE && elf->sections.count == 0)
            find_build_id(elf, segment.contents);
        if (type == PT_INTERP)
            elf->loader = segment.contents;
        if (type == PT_DYNAMIC)
            elf->dynamic = segment.contents;
        if (type == PT_LOAD && !array_push(&elf->segments, segment))
            return error_no_memory(error);
    }
    return true;
}

bool elf_open(struct elf *elf, const char *path, struct error *error)
{
    *elf = (struct elf){.path = strdup(path)};
    if (!elf->path)
        return error_no_memory(error);
    struct layout layout;
    if (!map_file(elf, error) || !read_header(elf, &layout, error) ||
        !read_sections(elf, &layout, error) || !read_segments(elf, &layout.segments, error)) {
        elf_close(elf);
        return false;
    }
    for (size_t i = 0; i < elf->sections.count; i++) {
        if (elf->sections.items[i].type == SHT_NOTE)
            find_build_id(elf, elf->sections.items[i].contents);
    }
    return true;
}

void elf_close(struct elf *elf)
{
    if (elf->bytes.start)
        munmap((void *)elf->bytes.start, elf->bytes.length);
    free(elf->path);
    free(elf->sections.items);
    free(elf->segments.items);
    *elf = (struct elf){0};
}

bool elf_check_unchanged(const struct elf *elf, struct error *error)
{
    struct stat now;
    const struct stat *then = &elf->status;
    if (!elf->path || stat(elf->path, &now) != 0 || !elf_is_file(elf, &now) ||
        (now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then->st_mtim.tv_nsec))
        return true;
    return error_set(error, "%s: the ELF file was changed while it was in use", elf->path);
}

bool elf_select_overlay(struct elf *elf, const char *name)
{
    struct elf_section *sections = elf->sections.items;
    span_list code = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < elf->sections.count; i++) {
        struct elf_section *section = &sections[i];
        if (name)
            section->is_left_out = strcmp(section->name, name) != 0;
        else if (elf_section_is_code(section) && section->size > 0)
            done = array_push(&code, (struct address_span){section->address,
                                                           section->address + section->size, i});
    }
    done = done && span_list_sort(&code);
    for (size_t i = 1, furthest = 0; done && i < code.count; i++) {
        const struct address_span *span = &code.items[i], *before = &code.items[furthest];
        if (span->start < before->end)
            sections[span->value].is_left_out = sections[before->value].is_left_out = true;
        furthest = span->end > before->end ? i : furthest;
    }
    free(code.items);
    return done;
}

const struct elf_section *elf_section_named(const struct elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        if (section->contents.length > 0 && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

const struct elf_section *elf_section_of_type(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        if (section->contents.length > 0 && section->type == type)
            return section;
    }
    return NULL;
}

bool elf_section_is_code(const struct elf_section *section)
{
    return (section->flags & SHF_ALLOC) && (section->flags & SHF_EXECINSTR) &&
           !section->is_left_out;
}

struct text elf_bytes_at(const struct elf *elf, uint64_t address)
{
    bool is_left_out = false;
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        if (!(section->flags & SHF_ALLOC) || address - section->address >= section->contents.length)
            continue;
        if (!section->is_left_out)
            return text_after(section->contents, address - section->address);
        is_left_out = true;
    }
    for (size_t i = 0; !is_left_out && i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (address - segment->address < segment->contents.length)
            return text_after(segment->contents, address - segment->address);
    }
    return text_of("");
}

struct text string_table_of(struct text contents)
{
    while (contents.length > 0 && contents.start[contents.length - 1] != '\0')
        contents.length--;
    return contents;
}
