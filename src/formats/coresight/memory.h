// The code that a trace is followed through: a snapshot's memory dumps, and the ELF files.
//
// It keeps its own load biases, since the run may place images while the trace is being read.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "input/input.h"
#include "program/program.h"

struct etm_image {
    const struct image *image;
    uint64_t bias;
    bool is_placed;
    bool was_inferred; // the run does not know this bias yet
};

struct etm_dump {
    const char *file; // in the snapshot's folder
    uint64_t address, length;
    uint64_t offset; // in the file
};

// A zeroed one is empty.
struct etm_memory {
    ARRAY(struct etm_image) images;
    ARRAY(struct etm_dump) dumps;
    const struct input *folder;

    bool has_failed; // a dump could not be read
    struct error failure;

    struct text latest; // the bytes that were last found
    uint64_t latest_address;
    struct map pages; // of dumps, by address
    struct arena arena;
};

// False when memory runs out.
bool etm_memory_add_images(struct etm_memory *memory, const struct program *program);

// The length is cut to what the file has. Of dumps that overlap, the first counts.
bool etm_memory_add_dump(struct etm_memory *memory, struct etm_dump dump, struct error *error);

// The bytes from an address on, or nothing. They stay valid until etm_memory_free.
struct text etm_memory_at(struct etm_memory *memory, uint64_t address);

// Whether the first ELF file is for a Cortex-M. `*is_certain` is false if it does not say.
bool etm_memory_is_cortex_m(const struct etm_memory *memory, bool *is_certain);

void etm_memory_free(struct etm_memory *memory);
