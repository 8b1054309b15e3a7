// Accounts for memory by variable.
//
// Each variable, or each struct field, gets an account when it is first touched. Bytes of no
// variable (the stack, the heap, devices) get one for each stretch of adjacent pages.
#pragma once

#include "base/buffer.h"
#include "base/names.h"
#include "program/program.h"

// What is at stake in a part of the fault space.
struct exposure {
    uint64_t weight;     // bits times ticks in which a flip would be read
    uint64_t injections; // experiments that settle all of those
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
    struct names keys; // numbered as the accounts
    struct map chunks; // from an address divided by 64 to the accounts of those 64 bytes
    struct arena storage;
    struct buffer key;
};

// The account of the byte at `address`. `*size`, at least 1, is cut down to the bytes from there on
// that share it. NULL on failure.
struct variable_stats *variables_stats_at(struct variables *variables, uint64_t address,
                                          uint64_t *size, struct error *error);

// Ends the accounting: leaves only the accounts that were touched, in order of address.
void variables_close(struct variables *variables);

void variables_free(struct variables *variables);
