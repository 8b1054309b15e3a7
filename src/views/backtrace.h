// Prints a call stack, in the same way for every command.
#pragma once

#include "analysis/callstack/backtrace.h"
#include "base/json.h"
#include "program/sources.h"

// "fib (algo.c:12) x 3 < main (main.c:70)", the innermost first.
void backtrace_add_text(struct buffer *buffer, const struct backtrace *stack);

// A line with the source text of the innermost frame, if that can be found.
bool backtrace_add_source(struct buffer *buffer, const struct backtrace *stack,
                          struct sources *sources, size_t indent, struct error *error);

// The members "function", "file" and "line" of the innermost frame, and "stack".
void backtrace_add_json(struct json *json, const struct backtrace *stack);
