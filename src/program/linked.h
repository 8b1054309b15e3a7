// One image at the addresses that it was linked for, wherever it was loaded and whatever other
// images overlap it. For finding a load bias, or testing one. Safe on any thread.
#pragma once

#include "program/program.h"

// Empty outside the image's code, and in a file that holds only debug info.
struct text linked_code(const struct image *image, uint64_t address);

// The function with a size that holds the address, or one whose `name` is NULL.
struct symbol linked_function(const struct image *image, uint64_t address);

// Where the first executable segment begins.
uint64_t linked_code_segment(const struct image *image);
