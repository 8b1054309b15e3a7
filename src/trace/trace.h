// Reads a trace of any format as batches of events.
#pragma once

#include "base/output.h"
#include "input/input.h"
#include "trace/format.h"

enum {
    TRACE_MAX_RECORD = 16 << 20,     // bytes in one record, or one line with its end
    TRACE_PIPE_LOOK_AHEAD = 16 << 20 // bytes of a pipe that trace_fork may read
};

struct progress {
    // `total` is 0 for a pipe. Called from any thread, one call at a time.
    void (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

// Sums of the counts of samples that have an address.
struct sample_hits {
    uint64_t all, unnamed;
};

// Gives samples their names from something other than a program, such as a debugger's output.
struct sample_namer {
    // It may be called for several traces at once.
    struct sample_hits (*name)(const void *context, struct events *events);
    // After reading, with the sums for the whole trace.
    void (*report)(const void *context, struct sample_hits hits, const struct warner *warner);
    const void *context;
};

// Zeroed options detect the format and use one thread.
struct trace_options {
    const struct format *format;
    unsigned serves; // enum content: if two formats fit equally, prefer one that has some of it
    struct program *program;
    enum isa isa;                     // for a trace without a program, if the caller knows it
    struct sample_namer sample_namer; // optional
    struct format_settings settings;  // from --trace-option
    size_t jobs;
    size_t block_size;
    bool portable; // no vector instructions
    bool strict;   // a skipped line or a cut is an error
    bool may_be_empty;
    // The view prints as it reads. Reading a pipe then begins as soon as its lines tell the format.
    bool is_live;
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
    struct completeness shows;
    struct habits habits;
    enum isa isa;
    struct time_scale time_scale;
    // The names that the trace has given to code so far; NULL with an ELF file. Read it only while
    // consuming a batch, or afterwards.
    const struct code_names *names;
    const struct section_table *sections; // for a view with CONTENT_SECTIONS, after reading
    // Read so far.
    uint64_t bytes, lines, skipped_lines;
    // The skipped lines that may have been records, and are not just console text.
    uint64_t damaged_lines, first_damaged_line;
    bool contradicts_program; // once the end is reached: see struct reader
    bool was_cut;             // the reading reached the end, and that is not where a record ends
};

struct trace;

// Takes over the input, even on failure. For an input of NULL it fails and leaves the error
// unchanged, so the result of input_open can be passed unchecked.
struct trace *trace_open(struct input *input, const struct trace_options *options,
                         struct error *error);

// Opens the trace a second time, without warnings or progress, to look ahead before the real
// reading begins. See input_fork.
struct trace *trace_fork(struct trace *trace, size_t pipe_limit, struct error *error);

void trace_close(struct trace *trace);

const struct trace_facts *trace_facts(const struct trace *trace);

// Gives the whole trace to the view. Damage only ends it early, so that the view can still show
// what came before; trace_finish reports that.
bool trace_read(struct trace *trace, const struct view *view, struct error *error);

// Reads one batch on the caller's thread. Call it with the same batch and needs until `is_last`.
bool trace_next(struct trace *trace, unsigned needs, struct batch *batch, struct error *error);

// After reading a binary format: the bytes of its last record, if that is cut short.
struct text trace_cut_record(const struct trace *trace);

// After reading: warns of skipped lines and of a cut, and fails for damage.
bool trace_finish(struct trace *trace, struct error *error);
