// The steps of reading one block. trace.c defines them and reading.c runs them; nothing outside
// trace/ includes this.
#pragma once

#include "trace/trace.h"

size_t trace_jobs(const struct trace *trace);
void trace_set_needs(struct trace *trace, unsigned needs);

// See input_abandon.
void trace_abandon_input(struct trace *trace);

// In order: empties the batch and gives it the next block.
bool trace_split(struct trace *trace, struct batch *batch, struct error *error);

// On any thread.
bool trace_parse(const struct trace *trace, struct batch *batch, struct error *error);

// In order: makes the batch ready for a view. While it `has_more`, another call refills it.
bool trace_resolve(struct trace *trace, struct batch *batch, struct error *error);
