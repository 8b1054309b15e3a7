// The pieces of text that the views for people have in common.
#pragma once

#include "views/jit/view.h"

enum {
    JIT_COUNT_WIDTH = 12
};

// A whole line.
void jit_add_heading(struct buffer *buffer, const char *heading);

// Right-aligned in its column; "-" if unknown.
void jit_add_count_column(struct buffer *buffer, bool known, uint64_t count);

// With "?" after one that is still spoiled.
void jit_add_name(struct buffer *buffer, enum style style, struct jit_name name);

// "file.py:12 in function", or without a position what is known of the trace's driver.
void jit_add_place(struct buffer *buffer, const struct jit_position *position,
                   const struct jit_trace *trace);

// Ends the line of output, with the text of the position's line if that is to be had.
bool jit_end_with_source(const struct jit_view *view, const struct jit_position *position,
                         struct error *error);

// "loop 7"
void jit_add_trace_name(struct buffer *buffer, const struct jit_trace *trace);

// The trace's name, and where it begins or which guard it serves.
void jit_add_trace_title(struct buffer *buffer, const struct jit_log *log,
                         const struct jit_trace *trace);

// A line with the number of traces of each kind. NULL selects all.
void jit_add_counts(struct buffer *buffer, const struct jit_log *log, const bool *selected);

// A line for each thing that the log lacks.
void jit_add_caveats(struct buffer *buffer, const struct jit_log *log);

// A line, if rows were left out.
void jit_add_omitted(struct buffer *buffer, size_t count);
