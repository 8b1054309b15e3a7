// What a trace format provides, and the table of all of them.
//
// Reading has three steps. Split finds the last record boundary in a block. Parse turns a block
// into events; it runs on any thread, so it reads nothing that resolve changes. Resolve runs in
// order, and may carry state from block to block. The events must not depend on where blocks end.
#pragma once

#include "program/program.h"
#include "trace/batch.h"

#include <stdlib.h>

// One reading of one trace.
struct reader {
    const char *name;        // of the file
    struct program *program; // NULL without an ELF file
    const struct warner *warner;
    unsigned needs; // enum content

    // For the format's `open` to set.
    unsigned supplies; // starts as the format's; narrow it to what this file has
    enum isa isa;      // starts as the first image's
    void *state;
};

struct format {
    const char *name;
    const char *summary;
    unsigned supplies; // enum content
    // CONTENT_REGISTERS, CONTENT_MEMORY: where it supplies them, it has every integer result, even
    // one that changes nothing, or every load and store. So one that is lacking did not happen.
    unsigned is_complete_for;
    bool has_one_hart; // so reading can stop where that hart leaves the region

    // How many records of this format the head of a file holds. Like a block, it is padded; that of
    // a text format has whole lines.
    size_t (*detect)(const struct line_index *head);

    // Optional. `needs` is not known yet. `close` follows whether or not it succeeds.
    bool (*open)(struct reader *reader, const struct line_index *head, struct error *error);
    void (*close)(struct reader *reader);

    // The length of the whole records at the front; at a damaged one, all, for parse to report.
    // NULL for a text format, whose records are lines.
    size_t (*split)(const struct reader *reader, struct text bytes);
    void (*parse)(const struct reader *reader, struct batch *batch);
    // Optional. With the last batch, which may be empty, it gives up what it has held back.
    bool (*resolve)(struct reader *reader, struct batch *batch, struct error *error);
};

// The `close` of a format whose state is one allocation.
static inline void reader_free_state(struct reader *reader)
{
    free(reader->state);
}

// Ends with NULL.
extern const struct format *const formats[];

const struct format *format_named(const char *name, struct error *error);
