// The pieces of text that the text views of `jit` share.
#pragma once

#include "views/jit/view.h"

enum {
    JIT_COUNT_WIDTH = 12
};

// A line in the style of a heading.
void jit_add_heading(struct buffer *buffer, const char *heading);

// A count, right-aligned in its column; "-" if unknown.
void jit_add_count_column(struct buffer *buffer, bool known, uint64_t count);

// A name, followed by "?" if it is still spoiled (see struct jit_name).
void jit_add_name(struct buffer *buffer, enum style style, struct jit_name name);

// "file.py:12 in function", or without a position what is known of the trace's driver.
void jit_add_place(struct buffer *buffer, const struct jit_position *position,
                   const struct jit_trace *trace);

// Ends the line of output, with the text of the position's line if that can be found.
bool jit_end_with_source(const struct jit_view *view, const struct jit_position *position,
                         struct error *error);

// "loop 7"
void jit_add_trace_name(struct buffer *buffer, const struct jit_trace *trace);

// The trace's name, and where it begins or which guard it serves.
void jit_add_trace_title(struct buffer *buffer, const struct jit_log *log,
                         const struct jit_trace *trace);

// "call: ll_int2dec (2 ops)"
void jit_add_cost(struct buffer *buffer, const struct jit_log *log, const struct jit_finding *cost);

// "guard_true for POP_JUMP_IF_FALSE"
void jit_add_guard(struct buffer *buffer, const struct jit_log *log,
                   const struct jit_finding *guard);

// A line with the number of traces of each kind. NULL selects all.
void jit_add_counts(struct buffer *buffer, const struct jit_log *log, const bool *selected);

// A line for each thing that the log lacks.
void jit_add_caveats(struct buffer *buffer, const struct jit_log *log);

// A line that says how many rows -n left out, if any.
void jit_add_omitted(struct buffer *buffer, size_t count);
