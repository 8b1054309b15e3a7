// A set of addresses, read from FAIL*'s memory maps: "ADDRESS LENGTH" on each line.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "trace/effects.h"

// A zeroed map is empty; `free(map.items)` releases it. Its ranges are in order and apart.
struct memory_map {
    struct memory_range *items;
    size_t count, capacity;
};

// Adds the file's ranges. It must have at least one. Warns of lines that are likely to be misread.
bool memory_map_read(struct memory_map *map, const char *path, const struct warner *warner,
                     struct error *error);

// A bit for each of the 64 bytes from `start` on, the first lowest, that is set if it is mapped.
uint64_t memory_map_mask(const struct memory_map *map, uint64_t start);
