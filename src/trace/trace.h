// Reads a trace of any format as batches of events.
#pragma once

#include "base/output.h"
#include "input/input.h"
#include "trace/format.h"

enum {
    TRACE_MAX_RECORD = 16 << 20,     // bytes in one line or record
    TRACE_PIPE_LOOK_AHEAD = 16 << 20 // what a fork sees of a pipe
};

struct symbol_file;

struct progress {
    // `total` is 0 for a pipe. Called from any thread, one call at a time.
    void (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

// Zeroed options detect the format and use one thread.
struct trace_options {
    const struct format *format;
    unsigned serves; // enum content: settles a tie in detection for a format with some of this
    struct program *program;
    const struct symbol_file *symbol_file; // names samples in place of a program; may be NULL
    size_t jobs;
    size_t block_size;
    bool portable; // no vector instructions
    bool strict;   // a skipped line or a cut is an error
    bool may_be_empty;
    struct warner warner;
    struct progress progress;
};

// What a consumer of a trace does with each batch. It may add to the batch's `output` in both
// steps.
struct view {
    unsigned needs; // enum content
    void *context;
    bool (*consume)(void *context, struct batch *batch, struct error *error); // in order; optional
    void (*format)(const void *context, struct batch *batch); // on any thread; optional
    struct output *output;                                    // receives each `output`; optional
};

struct trace_facts {
    const struct format *format;
    const struct input_facts *input;
    unsigned supplies; // enum content
    enum isa isa;
    // So far.
    uint64_t bytes, lines, skipped_lines;
};

struct trace;

// Takes over the input, even on failure. An input of NULL fails with the error as it is, so the
// result of input_open can be passed unchecked.
struct trace *trace_open(struct input *input, const struct trace_options *options,
                         struct error *error);

// A silent second reading, for a look ahead before the first begins: see input_fork.
struct trace *trace_fork(struct trace *trace, size_t pipe_limit, struct error *error);

void trace_close(struct trace *trace);

const struct trace_facts *trace_facts(const struct trace *trace);

// Gives the whole trace to the view. Damage only ends it early, so that the view can still show
// what came before; trace_finish reports that.
bool trace_read(struct trace *trace, const struct view *view, struct error *error);

// The same one batch at a time, on the caller's thread, until a batch `is_last`.
bool trace_next(struct trace *trace, unsigned needs, struct batch *batch, struct error *error);

// After reading a binary format: what there is of a last record that is cut short.
struct text trace_cut_record(const struct trace *trace);

// After reading: warns of skipped lines and of a cut, and fails for damage.
bool trace_finish(struct trace *trace, struct error *error);
