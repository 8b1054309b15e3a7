// Look-ups in one image by linked address, ignoring its load bias and all other images. They serve
// to find a load bias or to test one. Safe on any thread.
#pragma once

#include "program/program.h"

bool linked_has_code(const struct image *image, uint64_t address);

// The bytes from the address on. Empty outside the image's code, and in a file that holds only
// debug info.
struct text linked_code(const struct image *image, uint64_t address);

// The function symbol whose size covers the address. Its `name` is NULL if there is none.
struct symbol linked_function(const struct image *image, uint64_t address);

// The address at which the code with this offset in the file was linked. False if there is none.
bool linked_code_at_offset(const struct image *image, uint64_t offset, uint64_t *address);

// Where the first executable segment begins.
uint64_t linked_code_segment(const struct image *image);

// If the symbol is one of the weak names that unused interrupt vectors have for a default handler,
// that handler's own name; else NULL.
const char *linked_default_handler(const struct symbol *symbol);
