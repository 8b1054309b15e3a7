// One image with all that describes it: its ELF file, separate debug file, symbols and DWARF.
//
// Addresses here are as linked; the program adds and removes the load bias. Not thread safe.
#pragma once

#include "program/dwarf/dwarf.h"
#include "program/dynamic.h"

struct module {
    struct image image;         // as linked; a program has copies of it
    struct elf elf, debug_file; // the second may be closed
    struct spans code;
    ARRAY(struct code_extent) extents;
    struct dynamic dynamic;
    const struct elf *named; // `elf` or `debug_file`: whose symbol table is used
    struct symbols symbols;
    struct symbols variables; // filled in by module_read_variables
    bool has_read_variables;
    _Atomic uint64_t checksum; // for build_of, on any thread; 0 until it is first needed
    struct dwarf dwarf;
    struct arena storage;
};

// With `overlay`, the module has only the section of that name.
struct module *module_open(const char *path, const char *overlay,
                           const struct program_options *options, struct error *error);
void module_close(struct module *module);

bool module_read_variables(struct module *module, struct error *error);

// Start-up code gives every unused interrupt vector a weak name for one default handler. For the
// address of such a handler this is its own symbol, and else NULL.
const struct elf_symbol *module_default_handler(const struct module *module, uint64_t address);

// Fails only when memory runs out.
bool module_locate(struct module *module, uint64_t address, frame_list *frames,
                   struct location *location);

// See program_folded_at.
bool module_list_folded(struct module *module, struct demangler *demangler, uint64_t address,
                        frame_list *functions);
