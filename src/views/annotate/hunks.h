// The side-by-side layout: a unified diff that removes the trace and adds its source, one hunk for
// each visit to a source line.
#pragma once

#include "views/annotate/gloss.h"

// A hunk's header holds its line counts, so both sides wait here until it is complete.
struct hunks {
    struct buffer trace, source;
    uint64_t trace_lines, source_lines; // in this hunk
    uint64_t earlier_trace_lines, earlier_source_lines;
};

// Adds the diff's heading to `out`.
void hunks_begin(struct hunks *hunks, struct buffer *out);

// How many frames, from the outermost, the two have in common. `previous` may be NULL.
size_t hunks_shared_frames(const struct gloss *previous, const struct gloss *gloss);

// Adds to the source side a heading for each frame after the shared ones.
void hunks_add_frames(struct hunks *hunks, const struct gloss *gloss, size_t shared);

// Adds the gloss's own line to the source side.
void hunks_add_line(struct hunks *hunks, const struct gloss *gloss);

// Adds the hunk to `out` and starts the next.
void hunks_write(struct hunks *hunks, struct buffer *out);

void hunks_free(struct hunks *hunks);
