// Parses the lines of any text format, and cleans those that need it, so that no reader has to.
//
// A prefix that detection found and a terminal's escapes are removed before a block is parsed. If
// the reader then skips lines, they are looked at again, and the block is parsed once more:
//
//     ok, 3 passedcore   0: 0x80000004 ...    console text before a record is removed
//     17hello                                 console text has broken a record, so its second half
//     5000  172  M 0x80000320 ...             is skipped too, though it would parse
//
// What becomes of a line depends on the head of the file and on the CLEANING_LOOK_BACK lines before
// it, never on where a block ends.
#pragma once

#include "trace/format.h"
#include "trace/prefix.h"
#include "trace/shape.h"

enum {
    CLEANING_LOOK_BACK = 4,
    CLEANING_MAX_MODELS = 64,
};

// It does not change after cleaner_open.
struct cleaner {
    const struct format *format;
    const struct reader *reader;
    struct prefix prefix;
    bool portable;

    // Of the records at the head that start with a word or a sign. Those that start with a number
    // are left out, since it grows during the run.
    struct shape models[CLEANING_MAX_MODELS];
    size_t model_count;
    bool starts_model[256]; // by a shape's first byte
    bool has_leading_times; // records start with a time, which some may leave out
    bool indents_times;
};

// Learns from the cleaned head, once the fields above `models` are set and the reader is open.
// False when memory runs out.
bool cleaner_open(struct cleaner *cleaner, const struct line_index *head);

// Indexes and parses the batch's block, on any thread. False when memory runs out.
bool cleaner_parse(const struct cleaner *cleaner, struct batch *batch);

// Copies lines without their escapes and prefix, pads the copy and indexes it. False when memory
// runs out.
bool clean_lines(const struct line_index *lines, const struct prefix *prefix, bool portable,
                 struct buffer *copy, struct line_index *index);

// Releases what cleaner_parse keeps in a batch.
void cleaning_free(struct cleaning *cleaning);
