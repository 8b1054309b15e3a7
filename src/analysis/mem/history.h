// The accesses to a range of memory, each with the call stack that made it.
#pragma once

#include "analysis/callstack/backtrace.h"
#include "analysis/run/run.h"
#include "trace/effects.h"

// "g_stats", "g_stats.count", "0x8000", "0x8000+16" or "0x8000..0x800f". `program` may be NULL.
bool history_parse_range(const char *words, struct program *program, struct memory_range *range,
                         struct error *error);

struct history_entry {
    const struct event *access;
    uint64_t instruction; // within its hart, from 1; 0 if unknown
    const char *variable; // or field, that holds the first byte in the range; may be NULL
    uint64_t offset;      // of that byte in the variable
    // The bytes of the access's value that belong there: `size` above the lowest `skipped`. Those
    // of a neighbour that was not asked for are left out. Without a variable both are 0.
    unsigned skipped, size;
    const struct backtrace *stack;
};

struct history_query {
    struct memory_range range;
    bool wants_last_store; // alone
    // What the entry points to lasts for this call.
    bool (*receive)(void *context, const struct history_entry *entry, struct error *error);
    void *context;
};

bool history_find(struct run *run, const struct history_query *query, struct error *error);
