// What the tables and trees of a profile have in common: which figures a trace can tell, and how
// they are written.
#pragma once

#include "analysis/callstack/stacks.h"
#include "base/json.h"

enum profile_form {
    PROFILE_TEXT,
    PROFILE_CSV,
    PROFILE_JSON,
};

// In these, `content` is that of a profile: of enum content, what its trace had.

static inline bool has_counts(unsigned content)
{
    return content & (CONTENT_INSTRUCTIONS | CONTENT_SAMPLES);
}

// Text has room for one clock, and cycles say more than time.
static inline bool shows_time(unsigned content)
{
    return (content & (CONTENT_TIME | CONTENT_CYCLES)) == CONTENT_TIME;
}

// Call logs count nanoseconds, shown as "1.25 ms". The unit of other traces is not known.
void add_time(struct buffer *buffer, uint64_t time, unsigned content);

// "38.6%"
void add_share(struct buffer *buffer, uint64_t part, uint64_t whole);

// "main.c:12", without the folders; nothing if the path is unknown.
void add_place(struct buffer *buffer, const struct frame *frame);

// The line below a table that -n has cut short, if it has.
void add_rows_left_out(struct buffer *buffer, size_t count);

// A comma, and the number if it is known.
void add_csv_number(struct buffer *buffer, bool is_known, uint64_t number);

// What the stack engine had to infer, as the member "stacks".
void add_stack_counts_json(struct json *json, const struct stack_counts *counts);

// The same as a line for people, after `before`; nothing if all was plain calls and returns.
void add_stack_counts(struct buffer *buffer, const char *before, const struct stack_counts *counts);
