// Tells a trace's format from its first bytes.
#pragma once

#include "trace/head.h"
#include "trace/trace.h"

// Returns the format given in the options, or else the one that finds the most records at the start
// of the input. It reads up to 8 MB to get past a banner, and leaves those bytes in `head`, with
// the prefix that hid the records, if there is one.
const struct format *detect_format(struct input *input, const struct trace_options *options,
                                   struct head *head, struct error *error);

// For a file that no format claims (`is_unknown`), or that a bare list has refused: replaces the
// error if some format can propose settings that read it.
void detect_propose(const struct input *input, const struct trace_options *options,
                    struct head *head, bool is_unknown, struct error *error);
