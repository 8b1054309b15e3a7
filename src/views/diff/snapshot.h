// The text that shows one run at one instruction.
#pragma once

#include "views/diff/diff.h"

// Where the text goes, and what it is made from. After a failure `error` has the cause.
struct diff_page {
    struct buffer *buffer;
    const struct diff *diff;
    const struct diff_references *references;
    struct error *error;
    bool failed;
};

static inline char side_letter(size_t side)
{
    return (char)('A' + side);
}

// Adds an address with its symbol: "0x80004000 <g_limit>".
void diff_add_address(struct diff_page *page, size_t side, uint64_t address);

// Adds "  in fib (algo.c:12)", if the function is known.
void diff_add_place(struct diff_page *page, size_t side, uint64_t pc);

// Adds an instruction's number, stack and source line, those before it, and its operands' writers.
void diff_add_snapshot(struct diff_page *page, size_t side, const struct snapshot *snapshot);
