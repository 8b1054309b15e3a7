// An ELF file of either class and byte order, mapped into memory.
//
// Opening checks that every section and segment lies within the file, so their contents can be
// used without further checks.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"
#include "isa/isa.h"

#include <sys/stat.h>

struct elf_section {
    const char *name;
    uint32_t type, link;
    uint64_t flags, address, size;
    struct text contents; // as stored; empty if the file holds none
    bool is_left_out;     // it belongs to another image of this file: see elf_select_overlay
};

struct elf_segment {
    uint64_t address, size, offset;
    bool executable;
    struct text contents;
};

// A zeroed struct is a closed file.
struct elf {
    char *path;
    struct text bytes;
    unsigned word_size; // 4 or 8
    bool big_endian;
    uint16_t type;
    enum isa isa;
    uint64_t entry;
    ARRAY(struct elf_section) sections;
    ARRAY(struct elf_segment) segments; // those that are loaded
    struct text build_id;
    struct text loader, dynamic; // the contents of those segments
    struct stat status;          // when it was opened
};

// Leaves the file closed on failure.
bool elf_open(struct elf *elf, const char *path, struct error *error);
void elf_close(struct elf *elf);

static inline bool elf_is_file(const struct elf *elf, const struct stat *status)
{
    return elf->status.st_dev == status->st_dev && elf->status.st_ino == status->st_ino;
}

// Fails if the file has been written to since it was opened. To replace or remove it does no harm.
bool elf_check_unchanged(const struct elf *elf, struct error *error);

// Says that these bytes of the file need not stay in memory. They remain readable.
void elf_release(const struct elf *elf, struct text part);

// Overlays are code sections that share addresses. For a `name` this leaves out all other sections,
// and for NULL the overlays. False when memory runs out.
bool elf_select_overlay(struct elf *elf, const char *name);

// The first such section that has contents, or NULL.
const struct elf_section *elf_section_named(const struct elf *elf, const char *name);
const struct elf_section *elf_section_of_type(const struct elf *elf, uint32_t type);

bool elf_section_is_code(const struct elf_section *section);

// What is loaded at an address, up to the end of its section or segment; empty if nothing is.
struct text elf_bytes_at(const struct elf *elf, uint64_t address);

// A function's address as the file stores it, without the Thumb bit.
static inline uint64_t elf_code_address(const struct elf *elf, uint64_t pointer)
{
    return pointer & ~(uint64_t)isa_info(elf->isa)->has_thumb_state;
}

static inline struct cursor elf_cursor(const struct elf *elf, struct text contents)
{
    return cursor_over(contents.start, contents.length, elf->big_endian);
}

// Cuts a string table after its last NUL, so that every offset in it starts a terminated string.
struct text string_table_of(struct text contents);
