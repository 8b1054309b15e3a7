// The figures that `top` and `calls` both print: times, source positions and the stack engine's
// counts.
#pragma once

#include "analysis/callstack/stacks.h"
#include "views/table.h"

// Beside a row that a guess about the stack has touched.
#define FIGURES_GUESS_MARK "(guessed)"

#define FIGURES_UNKNOWN_CALLS "Calls are not known, since this instruction set is not decoded"

// `content` is a profile's mask of enum content: what its trace provided.

static inline bool figures_has_counts(unsigned content)
{
    return content & (CONTENT_INSTRUCTIONS | CONTENT_SAMPLES);
}

// Text has room for one clock. It shows cycles if the trace has them, and else time.
static inline bool figures_shows_time(unsigned content)
{
    return (content & (CONTENT_TIME | CONTENT_CYCLES)) == CONTENT_TIME;
}

// Call logs count nanoseconds, shown as "1.25 ms". The unit of other traces is not known.
void figures_add_time(struct buffer *buffer, uint64_t time, unsigned content);

// "main.c:12", without the folders; nothing if the path is unknown.
void figures_add_place(struct buffer *buffer, const struct frame *frame);

// "12 more; -n 0 shows all", below a table; nothing for a count of 0.
void figures_add_rows_left_out(struct buffer *buffer, size_t count);

// Says how much of a run lies on paths that were pruned, without the end of a line.
void figures_add_pruned(struct buffer *buffer, struct cost pruned, struct cost total);

// What the stack engine had to infer, as the member "stacks".
void figures_add_stack_counts_json(struct json *json, const struct stack_counts *counts);

// The same as a line for people, after `before`; nothing if all was plain calls and returns.
void figures_add_stack_counts(struct buffer *buffer, const char *before,
                              const struct stack_counts *counts);
