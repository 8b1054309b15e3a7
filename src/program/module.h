// One image with all that describes it: its ELF file, separate debug file, symbols and DWARF.
//
// Addresses here are as linked; the program adds and removes the load bias. Not thread safe.
#pragma once

#include "program/dwarf/dwarf.h"

struct module {
    struct image image;
    struct elf elf, debug_file; // the second may be closed
    struct spans code;
    const struct elf *named; // `elf` or `debug_file`: whose symbol table is used
    struct symbols symbols;
    struct symbols variables; // filled in by module_read_variables
    bool has_read_variables;
    struct dwarf dwarf;
    struct arena storage;
};

struct module *module_open(const char *path, const struct program_options *options,
                           struct error *error);
void module_close(struct module *module);

bool module_read_variables(struct module *module, struct error *error);

// Fails only when memory runs out.
bool module_locate(struct module *module, uint64_t address, frame_list *frames,
                   struct location *location);
