// Tells a trace's format from its first bytes.
#pragma once

#include "trace/trace.h"

// A padded and indexed copy of the start of an input. A zeroed one is empty.
struct head {
    struct buffer copy;
    struct line_index lines;
};

// Returns the format given in the options, or else the one that finds the most records at the start
// of the input. It reads up to 8 MB to get past a banner, and leaves those bytes in `head`.
const struct format *detect_format(struct input *input, const struct trace_options *options,
                                   struct head *head, struct error *error);

// The length of the UTF-8 byte-order mark that starts the text, or 0.
size_t byte_order_mark_length(struct text text);

void head_free(struct head *head);
