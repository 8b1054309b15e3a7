// Which entries of the log's table of images this process has loaded.
#pragma once

#include "image_table.h"

#include <stdatomic.h>

struct listed_image {
    uintptr_t start;
    _Atomic uintptr_t size; // 0 while it is not loaded
};

static inline bool image_holds(const struct listed_image *image, uintptr_t address)
{
    return address - image->start < atomic_load_explicit(&image->size, memory_order_relaxed);
}

// NULL if the address is in no image that is known, or if another thread may be unloading that.
// Needs no section.
const struct listed_image *tracegloss_image_at(uintptr_t address);

// In a turn.
const struct image_set *tracegloss_images_loaded(void);

// Catches up with the dynamic linker. Called in a section but not in a turn: the dynamic linker's
// lock comes first, since a thread may enter a hook while it holds that.
void tracegloss_images_update(void);

// Around dlclose. As soon as that has unmapped a library, another thread can load one in its place.
void tracegloss_unload_begin(void);
void tracegloss_unload_end(void);
