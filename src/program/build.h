// What tells one build of a program from another, wherever its ELF file lies.
#pragma once

#include "base/buffer.h"
#include "program/program.h"

struct build {
    struct text id;    // the linker's, as raw bytes; may be empty
    uint64_t checksum; // of all that is loaded, where there is no id; else 0
    bool has_symbols;  // stripping a file changes the functions that its stacks are made of
};

// Of an image whose file is at hand.
struct build build_of(const struct image *image);

bool build_equals(const struct build *a, const struct build *b);

// "build id 8f1c..." or "checksum 61d0...", and whether it is stripped.
void build_describe(const struct build *build, struct buffer *buffer);

// The id as tools show it.
void build_add_id(const struct build *build, struct buffer *buffer);
