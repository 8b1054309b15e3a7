// A profile summed up by function, line or the like: the rows of `top`.
#pragma once

#include "analysis/profile/rows.h"

enum ranking_key {
    BY_FUNCTION,
    BY_LINE,
    BY_ADDRESS,
    BY_FILE,
    BY_MNEMONIC,
    BY_IMAGE,
    BY_HART,
    BY_TASK,
};

extern const char *const ranking_key_names[]; // ending with NULL

struct ranking_options {
    enum ranking_key by;
    bool splits_inlined;             // by function: inlined functions have rows of their own
    bool joins_copies;               // f and f.constprop.0 of one file share a row
    const char *within;              // by line: only this function, and what it inlines
    struct disassembly *disassembly; // by mnemonic, for sites without one; may be NULL
};

// Adds what a profile must hold for this ranking.
void ranking_ask_for_detail(const struct ranking_options *options, struct profile_detail *detail);

struct row {
    const char *name;
    const char *path; // of a line or file, and with `joins_copies` of a function; may be NULL
    // The total adds what was called from here, and counts recursion once.
    struct cost self, total;
    uint64_t calls, sleeps;
    bool has_calls;  // false for samples, and for a function that was only inlined
    bool has_total;  // false where that cannot be told
    bool is_guessed; // a guess about the stack has touched its code
    uint32_t number; // in the ranking's index; NO_ROW for a hart or a task

    // One of the places that the row stands for. Each may be NULL.
    const struct function *function;
    const struct site *site;
    const struct frame *frame;
};

// A zeroed ranking is empty.
struct ranking {
    ARRAY(struct row) rows; // the costliest first
    struct row_index index;
};

// The profile must be canonical. The error is also that of later calls on the ranking's index.
bool ranking_build(struct ranking *ranking, const struct profile *profile,
                   const struct ranking_options *options, struct error *error);
void ranking_free(struct ranking *ranking);
