// The start of an input, from which its format is told.
#pragma once

#include "base/buffer.h"
#include "input/input.h"
#include "trace/prefix.h"

// A zeroed one is empty.
struct head {
    struct line_index lines; // padded; without escapes and `prefix`, unless the format is binary
    struct prefix prefix;

    struct line_index as_read;
    struct buffer copy, cleaned;
};

// Peeks at `size` bytes, or at the first `line_count` lines if that is not 0 and they are fewer.
// Only whole lines are indexed, unless the input ends. `lines` are then as they were read.
bool head_read(struct head *head, struct input *input, size_t size, size_t line_count,
               bool *is_whole, struct error *error);

// Makes `lines` those without escapes and without this prefix. False when memory runs out.
bool head_clean(struct head *head, const struct prefix *prefix);

// The length of the UTF-8 byte-order mark that starts the text, or 0.
size_t byte_order_mark_length(struct text text);

void head_free(struct head *head);
