// Tells a trace's format from its first bytes.
#pragma once

#include "trace/trace.h"

// A padded and indexed copy of the start of an input. A zeroed one is empty.
struct head {
    struct buffer copy;
    struct line_index lines;
};

// The format in the options, else the one with the most records in the head. It looks as far as
// it must to see past a banner, and leaves what it saw in `head`.
const struct format *detect_format(struct input *input, const struct trace_options *options,
                                   struct head *head, struct error *error);

// The length of the UTF-8 byte-order mark that starts the text, or 0.
size_t byte_order_mark_length(struct text text);

void head_free(struct head *head);
