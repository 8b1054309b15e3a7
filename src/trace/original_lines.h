// Gives events the text of their lines as they were before cleaning, for CONTENT_ORIGINAL_LINES.
#pragma once

#include "trace/batch.h"

// A zeroed one is ready for use.
struct original_lines {
    size_t next; // the first line of the block that has not been delivered
    // The lines of earlier blocks that the reader holds back: each cleaned, then each as it was
    // read.
    struct buffer held;
    size_t held_start;
};

// After each call of the format's `resolve`. False when memory runs out.
bool original_lines_restore(struct original_lines *lines, struct batch *batch);

void original_lines_free(struct original_lines *lines);
