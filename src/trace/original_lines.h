// Gives events the text of their lines as they were before cleaning, for CONTENT_ORIGINAL_LINES.
//
// A line is found by its place in the block. So a reader that copies one, to hold it back, restores
// it first.
#pragma once

#include "trace/batch.h"

// For an instruction or a text event; any other is left as it is.
void original_line_restore(const struct batch *batch, struct event *event);

// The same for all events, after each call of the format's `resolve`.
void original_lines_restore(struct batch *batch);
