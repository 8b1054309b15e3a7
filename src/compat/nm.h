// What a script learns by running GNU nm on a program and keeping its lines of type t and T.
#pragma once

#include "base/map.h"
#include "program/elf.h"

// A zeroed listing is empty.
struct nm_listing {
    size_t lines, text_lines;
    struct map names; // by address: the last in nm's order, which is that of the user's locale
    struct elf elf;   // holds the names
};

// On failure the listing is what nm would have printed by then. nm_free must follow.
bool nm_list(struct nm_listing *listing, const char *path, struct error *error);
void nm_free(struct nm_listing *listing);
