// The ELF files that the recorded processes have loaded, and the log's lines about them.
//
// Forked processes share a log, but may load different libraries at one address. So the calls of
// each are preceded by the "# unload" and "# image" lines that make the log agree with it.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_IMAGES = 4096
};

// One file at one address. It never changes.
struct loaded_image {
    uint64_t bias, start, size;
    uint64_t name_hash; // of the dynamic linker's name for it
};

// A bit for each entry of the table.
struct image_set {
    uint64_t words[MAX_IMAGES / 64];
};

struct image_table {
    size_t count;
    struct image_set in_log; // those whose latest line is "# image"
    struct loaded_image items[MAX_IMAGES];
    char paths[MAX_IMAGES][PATH_MAX];
};

static inline bool image_set_has(const struct image_set *set, size_t index)
{
    return set->words[index / 64] >> index % 64 & 1;
}

static inline void image_set_add(struct image_set *set, size_t index)
{
    set->words[index / 64] |= UINT64_C(1) << index % 64;
}

struct spool_writer;

// Each writes lines only where the log says otherwise so far.
void tracegloss_write_images(struct spool_writer writer, const struct image_set *wanted);
void tracegloss_write_unload(struct spool_writer writer, size_t index);
