// What the stack engine keeps for a log of entries and exits. See call_log.c.
#pragma once

#include "analysis/callstack/code.h"

enum {
    KNOWN_CALL_BITS = 10,
    NUMBERS_PER_STACK = 4,
};

// A pair of addresses of the log, looked up.
struct known_call {
    uint64_t pc, return_address;
    const struct function *function, *home; // NULL in an unused entry
    const struct site *call_site;
    uint64_t version; // of the mappings
};

struct call_log {
    struct known_call known[1 << KNOWN_CALL_BITS]; // by a hash of the pair
    struct map unwound;                            // hashes of the calls that were unwound
    uint64_t guessed_switches;
    bool has_stack_numbers;
};

// The numbers that the log has for one task's stack. The recorder takes a very large frame for
// another stack, so there may be several.
struct logged_stack {
    uint64_t numbers[NUMBERS_PER_STACK];
    uint8_t aliases; // how many follow the first
};
