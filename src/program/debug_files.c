#include "program/debug_files.h"

#include <isa-l/crc.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char system_folder[] = "/usr/lib/debug";

struct search {
    struct debug_search how;
    char folder[PATH_MAX]; // of the file that refers to the one sought, without symbolic links
    // Takes over the file, and closes it unless it is the right one.
    bool (*accept)(void *context, struct elf *elf);
    void *context;
};

static void start_beside(struct search *search, const struct elf *elf)
{
    if (realpath(elf->path, search->folder))
        *strrchr(search->folder, '/') = '\0';
    else
        strcpy(search->folder, ".");
}

PRINTF_LIKE(2) static bool try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX || access(path, F_OK) != 0)
        return false;
    struct elf elf;
    struct error error;
    if (elf_open(&elf, path, &error))
        return search->accept(search->context, &elf);
    if (error.is_no_memory)
        *search->how.out_of_memory = true;
    else
        warner_send(&search->how.options->warner, "%s", error.message);
    return false;
}

// The user's folders, then the system's; NULL after the last.
static const char *debug_folder(const struct search *search, size_t index)
{
    const struct program_options *options = search->how.options;
    if (index < options->debug_dir_count)
        return options->debug_dirs[index];
    return index == options->debug_dir_count ? system_folder : NULL;
}

static bool try_build_id(struct search *search, struct text id)
{
    char digits[2 * 64 + 1];
    if (id.length < 2 || 2 * id.length >= sizeof digits)
        return false;
    for (size_t i = 0; i < id.length; i++)
        snprintf(&digits[2 * i], 3, "%02x", (uint8_t)id.start[i]);
    const char *folder;
    for (size_t i = 0; (folder = debug_folder(search, i)); i++) {
        if (try_path(search, "%s/.build-id/%.2s/%s.debug", folder, digits, digits + 2))
            return true;
    }
    return false;
}

static bool try_name(struct search *search, const char *name)
{
    const char *base = basename(name);
    if (name[0] == '/' ? try_path(search, "%s", name)
                       : try_path(search, "%s/%s", search->folder, name))
        return true;
    if ((base != name && try_path(search, "%s/%s", search->folder, base)) ||
        try_path(search, "%s/.debug/%s", search->folder, base))
        return true;
    struct text below_system = text_of(name);
    text_take(&below_system, system_folder);
    const char *folder;
    for (size_t i = 0; (folder = debug_folder(search, i)); i++) {
        if (try_path(search, "%s/%s", folder, below_system.start) ||
            (base != name && try_path(search, "%s/%s", folder, base)) ||
            try_path(search, "%s%s/%s", folder, search->folder, base))
            return true;
    }
    return false;
}

struct wanted {
    struct elf *found;
    struct text id; // if empty, the checksum decides
    uint32_t checksum;
    bool saw_other_build;
};

static bool keep_if(bool matches, struct wanted *wanted, struct elf *elf)
{
    wanted->saw_other_build |= !matches;
    if (matches)
        *wanted->found = *elf;
    else
        elf_close(elf);
    return matches;
}

static bool accept_separate(void *context, struct elf *elf)
{
    struct wanted *wanted = context;
    // The link may name a file like the program itself, in another folder.
    if (!elf_section_named(elf, ".debug_info") && elf_section_named(elf, ".gnu_debuglink")) {
        elf_close(elf);
        return false;
    }
    if (wanted->id.length > 0)
        return keep_if(text_equals(elf->build_id, wanted->id), wanted, elf);
    uint32_t checksum = crc32_gzip_refl(0, (const uint8_t *)elf->bytes.start, elf->bytes.length);
    return keep_if(checksum == wanted->checksum, wanted, elf);
}

static struct cursor section_cursor(const struct elf *elf, const char *name)
{
    const struct elf_section *section = elf_section_named(elf, name);
    return elf_cursor(elf, section ? section->contents : text_of(""));
}

bool debug_files_open_separate(struct elf *found, const struct elf *program,
                               struct debug_search how)
{
    struct cursor link = section_cursor(program, ".gnu_debuglink");
    const char *name = cursor_string(&link);
    cursor_bytes(&link, -(strlen(name) + 1) % 4);
    struct wanted wanted = {found, program->build_id, cursor_u32(&link)};
    struct search search = {.how = how, .accept = accept_separate, .context = &wanted};
    if (try_build_id(&search, program->build_id))
        return true;
    start_beside(&search, program);
    if (!link.failed && try_name(&search, name))
        return true;
    if (wanted.saw_other_build)
        warner_send(&how.options->warner,
                    "%s: its debug file %s is from another build, and is not used", program->path,
                    name);
    return false;
}

// The name and id in .gnu_debugaltlink, or in DWARF 5's .debug_sup, which the supplement has too.
static struct text read_supplement_link(const struct elf *elf, const char **name)
{
    struct cursor cursor = section_cursor(elf, ".gnu_debugaltlink");
    bool is_standard = cursor_left(&cursor) == 0;
    if (is_standard) {
        cursor = section_cursor(elf, ".debug_sup");
        cursor_bytes(&cursor, 3); // the version, and whether this is the supplement
    }
    *name = cursor_string(&cursor);
    struct cursor id = is_standard ? cursor_part(&cursor, cursor_uleb(&cursor)) : cursor;
    return (struct text){(const char *)id.at, cursor_left(&id)};
}

static bool accept_supplement(void *context, struct elf *elf)
{
    struct wanted *wanted = context;
    const char *name;
    struct text id = elf->build_id.length ? elf->build_id : read_supplement_link(elf, &name);
    return keep_if(text_equals(id, wanted->id), wanted, elf);
}

bool debug_files_open_supplement(struct elf *found, const struct elf *owner,
                                 struct debug_search how, const char **name)
{
    struct wanted wanted = {found, read_supplement_link(owner, name)};
    if (**name == '\0') {
        *name = "a file that it does not name";
        return false;
    }
    struct search search = {.how = how, .accept = accept_supplement, .context = &wanted};
    start_beside(&search, owner);
    return try_name(&search, *name) || try_build_id(&search, wanted.id);
}

static bool accept_package(void *context, struct elf *elf)
{
    return keep_if(elf_section_named(elf, ".debug_cu_index"), context, elf);
}

bool debug_files_open_package(struct elf *found, const struct elf *program, struct debug_search how)
{
    struct wanted wanted = {found};
    struct search search = {.how = how, .accept = accept_package, .context = &wanted};
    char name[NAME_MAX + sizeof ".dwp"];
    snprintf(name, sizeof name, "%s.dwp", basename(program->path));
    start_beside(&search, program);
    return try_name(&search, name);
}

bool debug_files_offer_split(const struct elf *program, struct debug_search how,
                             const char *directory, const char *name,
                             bool (*accept)(void *context, struct elf *elf), void *context)
{
    struct search search = {.how = how, .accept = accept, .context = context};
    if (directory && name[0] != '/' && try_path(&search, "%s/%s", directory, name))
        return true;
    start_beside(&search, program);
    return try_name(&search, name);
}
