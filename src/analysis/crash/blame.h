// Traces a bad value back to the load that brought it, and to the store before that.
#pragma once

#include "analysis/crash/crash.h"

enum {
    BLAME_LOADS = 64
};

struct stored_word {
    uint64_t word; // its address, divided by the size of a word
    uint64_t value;
    bool has_value;        // the store wrote the whole word
    uint64_t saved_return; // the return address that a call last saved here, or 0
    struct crash_writer writer;
};

// The latest loads of whole words by one hart. Zeroed at first.
struct recent_loads {
    struct recent_load {
        const struct site *site;
        uint64_t instruction, address, value;
        bool has_value;
        struct stored_word source;
    } items[BLAME_LOADS];
    uint64_t count;
};

// Zeroed, with `code` set. It is a cache: a word that was pushed out has no writer.
struct blame {
    struct code *code;
    struct stored_word *words;
};

// Takes a load or store with an address. False when memory runs out.
bool blame_note_access(struct blame *blame, struct recent_loads *loads, const struct hart *hart,
                       const struct event *access);

// For a value whose kind, and what is known of `value` and `expected`, are set. `instruction` is
// the number of the transfer.
void blame_transfer(const struct blame *blame, const struct recent_loads *loads,
                    uint64_t instruction, struct bad_value *bad);

// For a fault in the load or store at `site`.
void blame_pointer(const struct blame *blame, const struct recent_loads *loads,
                   const struct site *site, struct crash_event *fault);

// Where the task's running call is to return to; 0 if that call was not seen.
uint64_t expected_return(const struct task *task);

void blame_free(struct blame *blame);
