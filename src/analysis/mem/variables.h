// Figures about memory, by variable.
//
// Each variable, or each struct field, gets a `struct variable_stats` when it is first touched.
// Bytes of no variable (the stack, the heap, devices) share one for each stretch of adjacent pages.
#pragma once

#include "base/buffer.h"
#include "base/names.h"
#include "program/program.h"

// How much of the fault space belongs to a variable or a function.
struct exposure {
    uint64_t weight;     // bits times ticks in which a flip would be read
    uint64_t injections; // experiments that it takes to try all of those flips
};

// Bytes of no variable have no last value.
struct traffic {
    uint64_t loads, stores;
    uint64_t last_value; // of the last store
    uint8_t last_size;   // 0 if that value is unknown
};

struct variable_stats {
    const char *name;     // "g_stats.count", as shown; NULL for bytes of no variable
    uint64_t first, last; // the variable's bytes, or else the lowest and highest that were touched
    struct exposure exposure;
    struct traffic traffic;
    bool is_touched;
    struct variable_stats **whole_chunk; // the table of any chunk that it fills
};

// Set the first two members, and leave the rest zeroed.
struct variables {
    struct program *program; // NULL without an ELF file
    bool by_field;

    ARRAY(struct variable_stats *) all_stats;
    struct names keys;     // numbered as `all_stats`
    struct map chunks;     // from an address divided by 64 to the stats of those 64 bytes
    struct map bare_pages; // in place of `chunks`, for pages without a variable: their stats
    struct arena storage;
    struct buffer key;
};

// The stats of the byte at `address`. `*size`, at least 1, is cut down to the bytes from there on
// that share them. NULL on failure.
struct variable_stats *variables_stats_at(struct variables *variables, uint64_t address,
                                          uint64_t *size, struct error *error);

// After the last access: leaves only the stats of bytes that were touched, in order of address.
void variables_close(struct variables *variables);

void variables_free(struct variables *variables);
