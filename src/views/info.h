// What a trace is and what it holds.
#pragma once

#include "analysis/census.h"

void info_add_text(struct buffer *buffer, const struct run *run, const struct census *census);
void info_add_json(struct buffer *buffer, const struct run *run, const struct census *census);

// Parts of the text form, for the description of a JIT log to look the same.
void info_begin_line(struct buffer *buffer, const char *label);
void info_add_file(struct buffer *buffer, const struct input_facts *input);
