// What a trace format provides, and the list of all formats.
//
// Reading has three steps. `split` finds the last record boundary in a block of input. `parse`
// turns the block into events; it runs on any thread, so it reads nothing that `resolve` changes.
// `resolve` runs in order, and may carry state from block to block. A format that is no sequence of
// records has `read` in place of `split`. The events must not depend on where blocks end.
#pragma once

#include "input/input.h"
#include "program/program.h"
#include "trace/batch.h"
#include "trace/habits.h"
#include "trace/settings.h"
#include "trace/time_scale.h"

#include <stdlib.h>

struct code_names;
struct range_table;
struct section_table;

// One reading of one trace.
struct reader {
    const char *name;        // of the file
    struct program *program; // NULL without an ELF file
    const struct warner *warner;
    unsigned needs;                  // enum content
    struct format_settings settings; // see reader_setting
    struct input *input;             // for `read`, and for input_read_at in a format that `seeks`
    struct range_table *ranges;      // for range_intern
    struct code_names *names;        // for code_names_add; NULL if an ELF file gives the names

    // For the format's `open` to set.
    unsigned supplies; // starts as the format's; narrow it to what the head of this file shows
    // Starts as the format's, and at least SHOWS_SOME for what the format supplies. For what `open`
    // takes out of `supplies`, SHOWS_ALL then becomes SHOWS_SOME.
    struct completeness shows;
    struct habits habits; // starts as the format's
    enum isa isa;         // starts as the first image's
    struct time_scale time_scale;
    const struct section_table *sections; // with CONTENT_SECTIONS
    // A reader that follows the program's code has found it wrong, and goes on only because the
    // program `tolerates_misfit`. It may be set until the last batch.
    bool contradicts_program;
    void *state;
};

struct format {
    const char *name;
    const char *summary;
    unsigned supplies;         // enum content
    struct completeness shows; // need only name what is SHOWS_ALL
    struct habits habits;
    const struct format_option *options; // ends with a zeroed one; may be NULL
    bool has_one_hart;                   // so reading can stop where that hart leaves the region
    // Its records are only numbers, which may end any line of text. So none is looked for behind
    // console text.
    bool is_bare;
    bool reads_columns; // it seldom needs `struct fields`: see line_index_build_ends
    // Its `resolve` reports each new run. For other formats, restarts.h finds them.
    bool reports_restarts;
    // It reads a folder, through `read` and input_open_member. Only a folder is tried as such a
    // format: it is one if it has a file of this name.
    const char *folder_mark;
    // The end of the input may end a record. `parse` gets what `split` has left there as the last
    // block, and sets `is_cut` if that is not whole.
    bool parses_rest;
    bool seeks; // it calls input_read_at, so a pipe or a compressed file is refused

    // How many records of this format the head of a file holds; the format with the most is chosen.
    // LINES_PADDING bytes past the head may be read, and the head of a text file has whole lines.
    // NULL for a format that only the user can choose.
    size_t (*detect)(const struct line_index *head);
    // Optional, for a file that is refused: adds the settings with which this format would read it
    // as a run of the program, if it finds any. With `is_doubtful`, any addresses of code will do.
    void (*propose)(const struct line_index *head, const struct program *program, bool is_doubtful,
                    struct buffer *options);

    // Optional. `needs` is not known yet. `close` follows whether or not it succeeds.
    bool (*open)(struct reader *reader, const struct line_index *head, struct error *error);
    void (*close)(struct reader *reader);

    // The length of the whole records at the front; at a damaged one, all, for parse to report.
    // NULL for a text format, whose records are lines.
    size_t (*split)(const struct reader *reader, struct text bytes);
    // In place of `split`, for a format that reads `reader->input` itself. Each call adds events to
    // an empty batch, at most until batch_is_full, and sets its `offset` to how far the input has
    // been read. The last call sets `is_last`, `is_cut` or `damage`. Calls are in order, but
    // overlap the later steps of earlier batches.
    bool (*read)(struct reader *reader, struct batch *batch, struct error *error);
    // Adds the events of `batch->block`, or of its `lines`. Optional with `read`.
    void (*parse)(const struct reader *reader, struct batch *batch);
    // Optional. With the last block, which may be empty, it delivers what it has held back.
    //
    // To give more events than fit a batch, it sets `batch->has_more` and returns. It is then
    // called again for the same block, with `events` empty, `has_more` cleared and `parsed` intact.
    bool (*resolve)(struct reader *reader, struct batch *batch, struct error *error);
};

// True if the format's records are lines.
static inline bool format_is_text(const struct format *format)
{
    return !format->split && !format->read;
}

// The `close` of a format whose state is one allocation.
static inline void reader_free_state(struct reader *reader)
{
    free(reader->state);
}

// These three are defined in formats/table.c.

// Ends with NULL.
extern const struct format *const formats[];

const struct format *format_named(const char *name, struct error *error);

// Completes "this trace has no ...": names the content, and says how simulators record it.
const char *formats_advice_for(unsigned content);
