// The identity of one build of a program: its build id or a checksum, whatever the path of its
// file.
#pragma once

#include "base/buffer.h"
#include "program/program.h"

struct build {
    struct text id;    // the linker's build id, as raw bytes; may be empty
    uint64_t checksum; // of all that is loaded, where there is no id; else 0
    bool has_symbols;  // stripping a file changes the functions that its stacks are made of
};

// The image must have an ELF file, and not be recalled from a saved profile.
struct build build_of(const struct image *image);

struct elf;
struct build build_of_elf(const struct elf *elf);

// The build in 64 bits, as a trace's mappings state it.
uint64_t build_stamp(const struct image *image);

bool build_equals(const struct build *a, const struct build *b);

// "build id 8f1c..." or "checksum 61d0...", and whether it is stripped.
void build_describe(const struct build *build, struct buffer *buffer);

// Adds the id in hex, as readelf shows it.
void build_add_id(const struct build *build, struct buffer *buffer);
