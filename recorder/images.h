// The log's "# image BIAS PATH" lines, which say where the program and its libraries are loaded.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct listed_image {
    int log;
    uintptr_t start, size;
};

static inline bool image_holds(const struct listed_image *image, uintptr_t address)
{
    return address - image->start < image->size;
}

// NULL if this log has no line for the image that holds the address. Needs no section.
const struct listed_image *tracegloss_image_at(int log, uintptr_t address);

// Writes a line for each image that has none yet. Called in a section but not in a turn: the
// dynamic linker's lock comes first, since a thread may enter a hook while it holds that.
void tracegloss_images_list(void);
