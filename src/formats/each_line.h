// The `parse` of a format in which each line stands for itself.
#pragma once

#include "trace/format.h"

// `add_line` returns false for a line that is not the format's; its events are then taken back.
static inline void
parse_each_line(const struct reader *restrict reader, struct batch *restrict batch,
                bool (*add_line)(const struct reader *, struct batch *, struct text))
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        size_t count = batch->events.count;
        if (!add_line(reader, batch, line))
            batch_reject_line(batch, count, line);
    }
}
