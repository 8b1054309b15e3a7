// Finds debug info that is kept outside a program, in the places where GDB looks for it.
//
// A candidate counts only if its build id, checksum or unit id shows that it belongs to this very
// build. Each function that opens returns whether it found the file.
#pragma once

#include "base/buffer.h"
#include "program/elf.h"
#include "program/program.h"

struct debug_search {
    const struct program_options *options;
    bool *out_of_memory; // set if that is why a file could not be opened
};

// The file that `objcopy --only-keep-debug` made, found by build id or .gnu_debuglink.
bool debug_files_open_separate(struct elf *found, const struct elf *program,
                               struct debug_search how);

// The file into which dwz moved shared entries of `owner`, found by .gnu_debugaltlink or
// .debug_sup. Sets `name` to the name that was sought.
bool debug_files_open_supplement(struct elf *found, const struct elf *owner,
                                 struct debug_search how, const char **name);

// The package of split DWARF, PROGRAM.dwp.
bool debug_files_open_package(struct elf *found, const struct elf *program,
                              struct debug_search how);

// Hands each file that could be the .dwo over to `accept`, until it returns true. The compilation
// directory may be NULL.
bool debug_files_offer_split(const struct elf *program, struct debug_search how,
                             const char *directory, const char *name,
                             bool (*accept)(void *context, struct elf *elf), void *context);
