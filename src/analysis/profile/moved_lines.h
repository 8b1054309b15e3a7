// Where the lines of an old build are in the source of a new one.
//
// The old text is gone, so functions are the landmarks: a line keeps its distance from the start of
// its function. Within a function that has got longer or shorter, nothing tells which line is
// which.
#pragma once

#include "program/program.h"

struct moved_line {
    bool is_new; // which build it ran in
    size_t file; // the same number in both
    const struct frame *frame;

    // Its number in the new source; 0 if it has no place there.
    uint32_t number;
    // Not 0 in an edited function. All its lines then stand for those from `number` to this one.
    uint32_t last;
};

// Fills in the last two members of each. If `is_one_build`, no function counts as edited. False
// when memory runs out.
bool moved_lines_place(struct moved_line *lines, size_t count, bool is_one_build);
