// What an ELF file asks of the dynamic loader.
#pragma once

#include "program/elf.h"

// The strings lie in the file, and may be NULL. A zeroed struct is that of a static program.
struct dynamic {
    const char *loader, *soname;
    const char *search_path; // DT_RUNPATH or DT_RPATH
    ARRAY(const char *) needed;
};

// Passes over what is damaged. False when memory runs out. Free `needed.items` either way.
bool dynamic_read(struct dynamic *dynamic, const struct elf *elf);
