// Makes up a pattern for a log of unknown format, from the columns that fit the ELF file.
#pragma once

#include "trace/format.h"

// The `propose` of the format.
void lines_propose(const struct line_index *head, const struct program *program, bool is_doubtful,
                   struct buffer *options);
