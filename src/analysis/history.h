// The accesses to a range of memory, each with the call stack that made it.
#pragma once

#include "analysis/memory_map.h"
#include "analysis/run.h"

enum {
    HISTORY_MAX_FRAMES = 256 // of a deeper stack, the innermost
};

// "g_stats", "g_stats.count", "0x8000", "0x8000+16" or "0x8000..0x800f". `program` may be NULL.
bool history_parse_range(const char *words, struct program *program, struct memory_range *range,
                         struct error *error);

// A function that was running, inlined or not, and where it stood. Unknown parts are NULL or 0.
struct history_frame {
    const char *function, *path;
    uint32_t line;
};

struct history_entry {
    const struct event *access;
    uint64_t instruction; // within its hart, from 1; 0 if unknown
    const char *variable; // or field, that holds the first byte in the range; may be NULL
    uint64_t offset;      // of that byte in the variable
    const struct history_frame *stack; // innermost first
    size_t depth;                      // at least 1
    bool has_more_frames;
};

struct history_query {
    struct memory_range range;
    bool wants_last_store; // alone
    // What the entry points to lasts for this call.
    bool (*receive)(void *context, const struct history_entry *entry, struct error *error);
    void *context;
};

bool history_find(struct run *run, const struct history_query *query, struct error *error);
