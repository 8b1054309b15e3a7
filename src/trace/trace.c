#include "trace/trace.h"

#include "base/pipeline.h"
#include "formats/dynamorio/symbol_file.h"
#include "trace/blocks.h"
#include "trace/detect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

// A block, its events and its output fit a core's second-level cache together.
enum {
    DEFAULT_BLOCK_SIZE = 128 << 10
};

struct trace {
    struct trace_options options;
    struct trace_facts facts;
    struct reader reader;
    struct blocks blocks;

    bool has_events;
    bool reached_end; // a view may stop sooner, and then what is wrong with the end is moot
    uint64_t first_skipped_line;
    uint64_t escaped_lines, first_escaped_line;
    const char *damage;
    uint64_t damage_offset;
    struct symbol_matches symbol_matches;
};

struct trace *trace_open(struct input *input, const struct trace_options *options,
                         struct error *error)
{
    if (!input)
        return NULL;
    struct trace *trace = calloc(1, sizeof *trace);
    if (!trace) {
        input_close(input);
        error_no_memory(error);
        return NULL;
    }
    trace->options = *options;
    struct head head = {0};
    const struct format *format = detect_format(input, options, &head, error);
    struct program *program = options->program;
    trace->reader = (struct reader){
        .name = input_facts(input)->name,
        .program = program,
        .warner = &trace->options.warner,
        .supplies = format ? format->supplies : 0,
        .isa = program ? program_image(program, 0)->isa : ISA_UNKNOWN,
    };
    trace->blocks = (struct blocks){
        .input = input,
        .format = format,
        .reader = &trace->reader,
        .block_size = options->block_size ? options->block_size : DEFAULT_BLOCK_SIZE,
    };
    bool opened = format && (!format->open || format->open(&trace->reader, &head.lines, error));
    head_free(&head);
    trace->facts = (struct trace_facts){.format = format,
                                        .input = input_facts(input),
                                        .supplies = trace->reader.supplies,
                                        .isa = trace->reader.isa};
    if (opened)
        return trace;
    trace_close(trace);
    return NULL;
}

struct trace *trace_fork(struct trace *trace, size_t pipe_limit, struct error *error)
{
    struct trace_options options = trace->options;
    options.format = trace->facts.format;
    options.may_be_empty = true;
    options.warner = (struct warner){0};
    options.progress = (struct progress){0};
    return trace_open(input_fork(trace->blocks.input, pipe_limit, error), &options, error);
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    if (trace->facts.format && trace->facts.format->close)
        trace->facts.format->close(&trace->reader);
    input_close(trace->blocks.input);
    buffer_free(&trace->blocks.carry);
    free(trace);
}

const struct trace_facts *trace_facts(const struct trace *trace)
{
    return &trace->facts;
}

static bool split(struct trace *trace, struct batch *batch, struct error *error)
{
    batch_reset(batch);
    if (!blocks_next(&trace->blocks, batch))
        return error_no_memory(error);
    const struct progress *progress = &trace->options.progress;
    if (progress->report)
        progress->report(progress->context, input_stored_position(trace->blocks.input),
                         trace->facts.input->stored_size);
    return true;
}

// A crash or a serial port leaves NULs, and a terminal its escapes. A reader may pass over a field
// that holds either, and so lose part of a record. One search finds both; the padding ends it.
static bool has_noise(struct text block)
{
    return strchrnul(block.start, '\033') < text_end(block);
}

// While it is parsed, a line that has a NUL is all NULs, which no format explains.
static void parse_around_nuls(const struct trace *trace, struct batch *batch)
{
    char *block = (char *)batch->block.start;
    struct text original = batch_keep_text(batch, batch->block);
    if (batch->out_of_memory)
        return;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        if (memchr(line.start, '\0', line.length))
            memset(block + (line.start - block), '\0', line.length);
    }
    trace->facts.format->parse(&trace->reader, batch);
    memcpy(block, original.start, original.length);
}

static bool parse(const struct trace *trace, struct batch *batch, struct error *error)
{
    const struct format *format = trace->facts.format;
    if (!format->split && !line_index_build(&batch->lines, batch->block, trace->options.portable))
        return error_no_memory(error);
    batch->has_noise = !format->split && has_noise(batch->block);
    if (batch->has_noise)
        parse_around_nuls(trace, batch);
    else
        format->parse(&trace->reader, batch);
    return !batch->out_of_memory || error_no_memory(error);
}

static uint64_t line_number_at(const struct trace *trace, const struct batch *batch,
                               const char *position)
{
    size_t before = 0;
    while (before + 1 < batch->lines.ends.count &&
           batch->lines.ends.items[before] < position - batch->block.start)
        before++;
    return trace->facts.lines + before + 1;
}

static void count_skipped_lines(struct trace *trace, const struct batch *batch)
{
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        // A cut line has its own warning.
        if (!(event->flags & IS_UNPARSED) || batch_line_is_cut(batch, event_text(event)))
            continue;
        if (trace->facts.skipped_lines++ == 0)
            trace->first_skipped_line = line_number_at(trace, batch, event->text);
    }
}

static void count_escaped_lines(struct trace *trace, const struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        if (text_find(line_index_get(&batch->lines, i), "\033") && trace->escaped_lines++ == 0)
            trace->first_escaped_line = trace->facts.lines + i + 1;
    }
}

static bool report_damage(const struct trace *trace, struct error *error)
{
    const char *name = trace->reader.name;
    if (trace->damage)
        return error_set(error, "%s: byte %" PRIu64 ": %s", name, trace->damage_offset,
                         trace->damage);
    if (trace->reached_end && trace->blocks.end == BLOCKS_FAILED)
        return error_set(error, "%s", trace->blocks.failure.message);
    if (!trace->reached_end || trace->blocks.end != BLOCKS_TOO_LONG)
        return true;
    if (trace->facts.format->split)
        return error_set(error, "%s: byte %" PRIu64 ": a record is longer than the limit of %d MB",
                         name, trace->facts.bytes, TRACE_MAX_RECORD >> 20);
    return error_set(error, "%s:%" PRIu64 ": the line is longer than the limit of %d MB", name,
                     trace->facts.lines + 1, TRACE_MAX_RECORD >> 20);
}

static bool resolve(struct trace *trace, struct batch *batch, struct error *error)
{
    const struct format *format = trace->facts.format;
    trace->reached_end = batch->is_last;
    if (batch->damage) {
        trace->damage = batch->damage;
        trace->damage_offset = batch->offset + (uint64_t)(batch->damage_at - batch->block.start);
        batch->is_last = true;
    }
    if (format->resolve && !format->resolve(&trace->reader, batch, error))
        return false;
    if (batch->out_of_memory)
        return error_no_memory(error);

    if (trace->options.symbol_file)
        symbol_file_name_samples(trace->options.symbol_file, &batch->events,
                                 &trace->symbol_matches);
    if (batch->unparsed_count > 0)
        count_skipped_lines(trace, batch);
    if (batch->has_noise)
        count_escaped_lines(trace, batch);
    trace->facts.bytes = batch->offset + batch->block.length;
    trace->facts.lines += batch->lines.ends.count;
    for (size_t i = 0; i < batch->events.count && !trace->has_events; i++)
        trace->has_events = batch->events.items[i].kind != EVENT_TEXT;
    if (!batch->is_last || trace->has_events || trace->options.may_be_empty)
        return true;
    return report_damage(trace, error) &&
           error_set(error, "%s: no event of the format '%s' was found", trace->reader.name,
                     format->name);
}

bool trace_next(struct trace *trace, unsigned needs, struct batch *batch, struct error *error)
{
    trace->reader.needs = needs;
    return split(trace, batch, error) && parse(trace, batch, error) && resolve(trace, batch, error);
}

struct reading {
    struct trace *trace;
    const struct view *view;
    struct batch *batches; // one for each worker
};

static enum flow flow_after(bool succeeded, const struct batch *batch)
{
    return !succeeded ? FLOW_FAILED : batch->is_last ? FLOW_LAST : FLOW_CONTINUE;
}

// A later batch's worker may be waiting for a pipe whose writer has paused.
static enum flow stop_input_after(struct reading *reading, enum flow flow)
{
    if (flow != FLOW_CONTINUE)
        input_abandon(reading->trace->blocks.input);
    return flow;
}

static enum flow split_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    return flow_after(split(reading->trace, batch, error), batch);
}

static enum flow parse_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    return flow_after(parse(reading->trace, batch, error), batch);
}

static enum flow consume_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    const struct view *view = reading->view;
    bool consumed = resolve(reading->trace, batch, error) &&
                    (!view->consume || view->consume(view->context, batch, error));
    return stop_input_after(reading, flow_after(consumed, batch));
}

static enum flow format_stage(void *context, size_t worker, struct error *error)
{
    (void)error;
    struct reading *reading = context;
    if (reading->view->format)
        reading->view->format(reading->view->context, &reading->batches[worker]);
    return FLOW_CONTINUE;
}

static enum flow write_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    bool written = output_write(reading->view->output, &batch->output, error);
    return stop_input_after(reading, flow_after(written, batch));
}

bool trace_read(struct trace *trace, const struct view *view, struct error *error)
{
    static const struct stage stages[] = {
        {split_stage, .in_order = true},   {parse_stage, .in_order = false},
        {consume_stage, .in_order = true}, {format_stage, .in_order = false},
        {write_stage, .in_order = true},
    };
    size_t workers = MIN(MAX(trace->options.jobs, 1), PIPELINE_MAX_WORKERS);
    struct reading reading = {trace, view, calloc(workers, sizeof *reading.batches)};
    if (!reading.batches)
        return error_no_memory(error);
    for (size_t i = 0; view->output && i < workers; i++)
        reading.batches[i].output = buffer_like(&view->output->buffer);
    trace->reader.needs = view->needs;
    size_t stage_count = COUNT_OF(stages) - (view->output ? 0 : 1);
    bool done = pipeline_run(stages, stage_count, &reading, workers, error);
    for (size_t i = 0; i < workers; i++)
        batch_free(&reading.batches[i]);
    free(reading.batches);
    return done;
}

struct text trace_cut_record(const struct trace *trace)
{
    bool is_cut = trace->reached_end && trace->blocks.end == BLOCKS_CUT;
    return is_cut ? buffer_text(&trace->blocks.carry) : text_of("");
}

// The message is in `error`, where it stays if the reading is strict.
static bool tolerate(const struct trace *trace, const struct error *error)
{
    if (!trace->options.strict)
        warner_send(&trace->options.warner, "%s", error->message);
    return !trace->options.strict;
}

bool trace_finish(struct trace *trace, struct error *error)
{
    const struct trace_facts *facts = &trace->facts;
    const char *name = trace->reader.name;
    if (trace->options.symbol_file)
        symbol_file_report(trace->options.symbol_file, &trace->symbol_matches,
                           &trace->options.warner);
    if (facts->skipped_lines > 0) {
        error_format(error, "%s:%" PRIu64 ": this line is not in the format '%s'", name,
                     trace->first_skipped_line, facts->format->name);
        if (facts->skipped_lines > 1)
            error_format(error, "%s (%" PRIu64 " such lines in all)", error->message,
                         facts->skipped_lines);
        if (!tolerate(trace, error))
            return false;
    }
    if (trace->escaped_lines > 0) {
        error_format(error,
                     "%s:%" PRIu64 ": this line has a terminal escape, and may be misread (%" PRIu64
                     " in all)",
                     name, trace->first_escaped_line, trace->escaped_lines);
        if (!tolerate(trace, error))
            return false;
    }
    if (!report_damage(trace, error))
        return false;
    if (!trace->reached_end || trace->blocks.end != BLOCKS_CUT)
        return true;
    if (facts->format->split)
        error_format(error, "%s: byte %" PRIu64 ": the file is cut short", name, facts->bytes);
    else if (input_was_cut(trace->blocks.input))
        error_format(error, "%s:%" PRIu64 ": the compressed file is cut short", name, facts->lines);
    else
        error_format(error, "%s:%" PRIu64 ": the last line has no end; the file may be cut short",
                     name, facts->lines);
    return tolerate(trace, error);
}
