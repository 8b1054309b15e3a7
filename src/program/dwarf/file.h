// A file with DWARF sections, and what all such files of one image share.
//
// An image has a main file, perhaps a supplement that dwz made, and one for each split unit.
// Damaged data is not returned as an error: it gives a warning where it is met, and the reader goes
// on without the damaged part. Running out of memory sets a flag that the entry points check.
#pragma once

#include "program/debug_files.h"
#include "program/dwarf/section.h"
#include "program/symbols.h"

enum section_id {
    SECTION_INFO,
    SECTION_TYPES,
    SECTION_ABBREV,
    SECTION_STR,
    SECTION_STR_OFFSETS,
    SECTION_LINE,
    SECTION_LINE_STR,
    SECTION_ADDR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_ARANGES,
    SECTION_COUNT
};

struct dwarf_context {
    const struct elf *elf; // the image's own file
    const struct spans *code;
    const struct symbols *symbols;
    const struct program_options *options;
    bool is_overlay; // the debug info also describes other code at the same addresses
    ARRAY(struct dwarf_file *) files;
    struct dwarf_file *supplement, *package;
    bool sought_supplement, sought_package;
    struct map split_units; // of the package: each unit's row in the index, by its id
    struct map split_types; // the same for its type units, by signature
    struct map type_views;  // the files that hold those which were read, by signature
    struct map tidy_paths;  // by the path as recorded, which is interned
    struct arena storage;
    struct names strings; // paths and names that were put together
    bool warned_of_damage, warned_of_missing_file;
    bool out_of_memory;
};

struct dwarf_file {
    struct dwarf_context *context;
    const struct elf *elf;
    struct elf owned; // what `elf` points to, unless that is borrowed
    struct section sections[SECTION_COUNT];
    struct map abbreviations;   // tables, by offset
    struct map units;           // those of .debug_info that were opened, by offset
    ARRAY(struct unit *) chain; // the first units of .debug_info, in order
    uint64_t chain_end;
    struct map type_units; // by signature
    bool has_listed_types;
};

// Returns `succeeded`, and notes that memory ran out if it is false.
static inline bool context_check(struct dwarf_context *context, bool succeeded)
{
    context->out_of_memory |= !succeeded;
    return succeeded;
}

static inline struct debug_search context_search(struct dwarf_context *context)
{
    return (struct debug_search){context->options, &context->out_of_memory};
}

// These three give NULL when memory runs out.
void *context_allocate(struct dwarf_context *context, size_t size);
void *context_copy(struct dwarf_context *context, const void *bytes, size_t size);
// Returns the buffer's string, with one pointer for equal strings. Frees the buffer.
const char *context_intern(struct dwarf_context *context, struct buffer *buffer);

// Frees the files too.
void context_free(struct dwarf_context *context);

// Warns, once for the image, that the file at `path` is missing.
void context_report_missing(struct dwarf_context *context, const char *path, const char *loss);

// `suffix` ends the section names, as ".dwo" does. `file_adopt` takes over the ELF file, even on
// failure.
struct dwarf_file *file_open(struct dwarf_context *context, const struct elf *elf,
                             const char *suffix);
struct dwarf_file *file_adopt(struct dwarf_context *context, struct elf *elf, const char *suffix);

// The file that DW_FORM_GNU_ref_alt and similar forms point into, or NULL.
struct dwarf_file *file_supplement(struct dwarf_file *file);

// Warns of damaged data, once for the image, and returns false.
bool file_report(struct dwarf_file *file, enum section_id id, uint64_t offset, const char *fault);

// From the offset to the section's end.
struct cursor file_cursor(struct dwarf_file *file, enum section_id id, uint64_t offset);

// A unit or table that starts with its length, which also tells DWARF64 from DWARF32.
struct dwarf_record {
    struct cursor body;
    uint8_t offset_size;
    uint64_t end; // in the section
};

// False if it does not fit in the section.
bool file_record(struct dwarf_file *file, enum section_id id, uint64_t offset,
                 struct dwarf_record *record);
