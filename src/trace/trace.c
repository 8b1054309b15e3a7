#include "trace/trace.h"

#include "trace/blocks.h"
#include "trace/cleaning.h"
#include "trace/code_names.h"
#include "trace/detect.h"
#include "trace/original_lines.h"
#include "trace/range.h"
#include "trace/restarts.h"
#include "trace/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

// A block, its events and its output fit a core's second-level cache together.
enum {
    DEFAULT_BLOCK_SIZE = 128 << 10,
    SMALLEST_BLOCK_SIZE = 32 << 10,
    LINES_IN_BLOCK = 6 << 10,
};

struct trace {
    struct trace_options options;
    struct trace_facts facts;
    struct reader reader;
    struct blocks blocks;
    struct cleaner cleaner; // it has no format if the input is taken as it is
    struct restarts restarts;

    struct range_table ranges;
    struct code_names names;

    // Of the block that is being resolved.
    bool is_last_block, reader_has_more;
    struct range_expansion expansion;

    bool has_events;
    bool reached_end; // false if a view stopped sooner; a fault at the end is then not reported
    uint64_t first_skipped_line;
    const char *damage;
    uint64_t damage_position; // a line of a text format, else a byte offset
    struct sample_hits sample_hits;
};

static enum shown at_least_some(enum shown shown, bool is_supplied)
{
    return is_supplied && shown == SHOWS_NONE ? SHOWS_SOME : shown;
}

static struct completeness completeness_of_format(const struct format *format)
{
    struct completeness shows = format->shows;
    return (struct completeness){
        .traps = at_least_some(shows.traps, format->supplies & CONTENT_TRAPS),
        .loads = at_least_some(shows.loads, format->supplies & CONTENT_MEMORY),
        .stores = at_least_some(shows.stores, format->supplies & CONTENT_MEMORY),
        .register_writes =
            at_least_some(shows.register_writes, format->supplies & CONTENT_REGISTERS),
        .other_writes = shows.other_writes,
    };
}

static enum shown all_only_if(enum shown shown, bool is_supplied)
{
    return !is_supplied && shown == SHOWS_ALL ? SHOWS_SOME : shown;
}

// What the head of the file lacks may still come later, but its absence proves nothing.
static struct completeness completeness_of_file(const struct reader *reader)
{
    struct completeness shows = reader->shows;
    return (struct completeness){
        .traps = all_only_if(shows.traps, reader->supplies & CONTENT_TRAPS),
        .loads = all_only_if(shows.loads, reader->supplies & CONTENT_MEMORY),
        .stores = all_only_if(shows.stores, reader->supplies & CONTENT_MEMORY),
        .register_writes = all_only_if(shows.register_writes, reader->supplies & CONTENT_REGISTERS),
        .other_writes = all_only_if(shows.other_writes, reader->supplies & CONTENT_REGISTERS),
    };
}

static bool open_reader(struct trace *trace, const struct format *format,
                        const struct line_index *head, struct error *error)
{
    struct input *input = trace->blocks.input;
    struct program *program = trace->options.program;
    struct reader *reader = &trace->reader;
    *reader = (struct reader){
        .name = input_facts(input)->name,
        .program = program,
        .warner = &trace->options.warner,
        .settings = trace->options.settings,
        .input = input,
        .ranges = &trace->ranges,
        .names = program ? NULL : &trace->names,
        .supplies = format->supplies,
        .shows = completeness_of_format(format),
        .habits = format->habits,
        .isa = program ? program_image(program, 0)->isa : trace->options.isa,
    };
    if (!settings_check(reader->settings, format, reader->name, error) ||
        (format->seeks && !input_require_seekable(input, format->name, error)))
        return false;
    trace->blocks.format = format;
    bool opened = !format->open || format->open(reader, head, error);
    trace->facts = (struct trace_facts){
        .format = format,
        .input = input_facts(input),
        .supplies = reader->supplies,
        .shows = completeness_of_file(reader),
        .habits = reader->habits,
        .isa = reader->isa,
        .time_scale = reader->time_scale,
        .names = reader->names,
        .sections = reader->sections,
    };
    return opened;
}

// Short lines make many events, which would not fit the cache.
static size_t block_size_for(const struct head *head)
{
    size_t line_length = head->copy.length / (head->lines.ends.count + 1);
    return MIN(MAX(line_length * LINES_IN_BLOCK, SMALLEST_BLOCK_SIZE), DEFAULT_BLOCK_SIZE);
}

// A format that supplies nothing only passes lines on, as the old tools' do.
static bool open_cleaner(struct trace *trace, const struct head *head, struct error *error)
{
    const struct format *format = trace->facts.format;
    if (!format_is_text(format) || !format->supplies)
        return true;
    trace->blocks.looks_back = true;
    if (!trace->options.block_size)
        trace->blocks.block_size = block_size_for(head);
    trace->cleaner =
        (struct cleaner){format, &trace->reader, head->prefix, trace->options.portable};
    return cleaner_open(&trace->cleaner, &head->lines) || error_no_memory(error);
}

// Shared settings may be meant for the other trace, so they select a format only if none is
// detected.
static const struct format *choose_format(struct trace *trace, struct head *head,
                                          struct error *error)
{
    struct trace_options *options = &trace->options;
    const struct format *selected =
        options->format ? NULL : settings_select_format(options->settings, formats);
    if (selected && options->settings.are_shared) {
        const struct format *detected = detect_format(trace->blocks.input, options, head, error);
        if (detected && !detected->is_bare)
            return detected;
    }
    if (selected)
        options->format = selected;
    return detect_format(trace->blocks.input, options, head, error);
}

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
    input_set_jobs(input, options->jobs);
    trace->blocks = (struct blocks){
        .input = input,
        .reader = &trace->reader,
        .block_size = options->block_size ? options->block_size : DEFAULT_BLOCK_SIZE,
    };
    struct head head = {0};
    const struct format *format = choose_format(trace, &head, error);
    bool opened = format && open_reader(trace, format, &head.lines, error) &&
                  open_cleaner(trace, &head, error);
    if (!opened && (!format || format->is_bare))
        detect_propose(input, &trace->options, &head, !format, error);
    head_free(&head);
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
    buffer_free(&trace->blocks.look_back);
    range_expansion_free(&trace->expansion);
    range_table_free(&trace->ranges);
    code_names_free(&trace->names);
    free(trace);
}

const struct trace_facts *trace_facts(const struct trace *trace)
{
    return &trace->facts;
}

size_t trace_jobs(const struct trace *trace)
{
    return trace->options.jobs;
}

void trace_set_needs(struct trace *trace, unsigned needs)
{
    trace->reader.needs = needs;
}

void trace_abandon_input(struct trace *trace)
{
    input_abandon(trace->blocks.input);
}

bool trace_split(struct trace *trace, struct batch *batch, struct error *error)
{
    const struct format *format = trace->facts.format;
    batch_reset(batch);
    if (format->read) {
        batch->block = text_of("");
        if (!format->read(&trace->reader, batch, error))
            return false;
        batch->is_last |= batch->is_cut || batch->damage;
    } else if (!blocks_next(&trace->blocks, batch)) {
        return error_no_memory(error);
    }
    const struct progress *progress = &trace->options.progress;
    if (progress->report)
        progress->report(progress->context,
                         format->read && format->seeks ? batch->offset
                                                       : input_stored_position(trace->blocks.input),
                         trace->facts.input->stored_size);
    return true;
}

bool trace_parse(const struct trace *trace, struct batch *batch, struct error *error)
{
    const struct format *format = trace->facts.format;
    if (trace->cleaner.format)
        batch->out_of_memory |= !cleaner_parse(&trace->cleaner, batch);
    else if (format_is_text(format) &&
             !line_index_build(&batch->lines, batch->block, trace->options.portable))
        batch->out_of_memory = true;
    else if (format->parse)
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
        if ((event->flags & IS_DAMAGED) && trace->facts.damaged_lines++ == 0)
            trace->facts.first_damaged_line = line_number_at(trace, batch, event->text);
    }
}

static bool report_damage(const struct trace *trace, struct error *error)
{
    const char *name = trace->reader.name;
    bool is_text = format_is_text(trace->facts.format);
    if (trace->damage)
        return error_set(error, "%s:%s%" PRIu64 ": %s", name, is_text ? "" : " byte ",
                         trace->damage_position, trace->damage);
    if (trace->reached_end && trace->blocks.end == BLOCKS_FAILED) {
        *error = trace->blocks.failure;
        return false;
    }
    if (!trace->reached_end || trace->blocks.end != BLOCKS_TOO_LONG)
        return true;
    if (!is_text)
        return error_set(error, "%s: byte %" PRIu64 ": a record is longer than the limit of %d MB",
                         name, trace->facts.bytes, TRACE_MAX_RECORD >> 20);
    return error_set(error, "%s:%" PRIu64 ": the line is longer than the limit of %d MB", name,
                     trace->facts.lines + 1, TRACE_MAX_RECORD >> 20);
}

// Damage makes its block the last.
static void note_damage(struct trace *trace, const struct batch *batch)
{
    if (!batch->damage)
        return;
    const char *at = batch->damage_at ? batch->damage_at : batch->block.start;
    trace->damage = batch->damage;
    trace->damage_position = format_is_text(trace->facts.format)
                                 ? line_number_at(trace, batch, at)
                                 : batch->offset + (uint64_t)(at - batch->block.start);
    trace->is_last_block = true;
}

static void name_samples(struct trace *trace, struct batch *batch)
{
    const struct sample_namer *namer = &trace->options.sample_namer;
    struct sample_hits hits = namer->name(namer->context, &batch->events);
    trace->sample_hits.all += hits.all;
    trace->sample_hits.unnamed += hits.unnamed;
}

// One call of the format's `resolve`, and the counts of what it gave.
static bool resolve_events(struct trace *trace, struct batch *batch, struct error *error)
{
    const struct format *format = trace->facts.format;
    batch->is_last = trace->is_last_block;
    if (format->resolve && !format->resolve(&trace->reader, batch, error))
        return false;
    trace->reader_has_more = batch->has_more;
    note_damage(trace, batch);
    if (trace->options.sample_namer.name)
        name_samples(trace, batch);
    if (batch->unparsed_count > 0)
        count_skipped_lines(trace, batch);
    for (size_t i = 0; i < batch->events.count && !trace->has_events; i++)
        trace->has_events = batch->events.items[i].kind != EVENT_TEXT;
    if (!trace->cleaner.format)
        return true;
    if (!format->reports_restarts)
        restarts_insert(&trace->restarts, &trace->facts, trace->options.program, batch);
    if (trace->reader.needs & CONTENT_ORIGINAL_LINES)
        original_lines_restore(batch);
    return true;
}

static bool finish_block(struct trace *trace, struct batch *batch, struct error *error)
{
    struct text as_read = batch->original.ends.count > 0 ? batch->original.block : batch->block;
    trace->facts.bytes = batch->offset + as_read.length;
    trace->facts.lines += batch->lines.ends.count;
    trace->reached_end = batch->is_last && !trace->damage;
    trace->facts.was_cut = trace->reached_end && (trace->blocks.end == BLOCKS_CUT || batch->is_cut);
    trace->facts.contradicts_program = batch->is_last && trace->reader.contradicts_program;
    if (!batch->is_last || trace->has_events || trace->options.may_be_empty)
        return true;
    return report_damage(trace, error) &&
           error_set(error, "%s: no event of the format '%s' was found", trace->reader.name,
                     trace->facts.format->name);
}

bool trace_resolve(struct trace *trace, struct batch *batch, struct error *error)
{
    if (batch->has_more) {
        batch->events.count = batch->output.length = 0;
        batch->has_more = false;
    } else {
        trace->is_last_block = batch->is_last;
        note_damage(trace, batch);
    }
    struct range_expansion *expansion = &trace->expansion;
    if (!range_expansion_has_more(expansion)) {
        if (!resolve_events(trace, batch, error))
            return false;
        if (trace->facts.supplies & CONTENT_RANGES & ~trace->reader.needs)
            range_expansion_start(expansion, batch);
    }
    range_expansion_fill(expansion, batch);
    if (batch->out_of_memory)
        return error_no_memory(error);
    batch->has_more = trace->reader_has_more || range_expansion_has_more(expansion);
    batch->is_last = trace->is_last_block && !batch->has_more;
    return batch->has_more || finish_block(trace, batch, error);
}

struct text trace_cut_record(const struct trace *trace)
{
    bool is_cut = trace->reached_end && trace->blocks.end == BLOCKS_CUT;
    return is_cut ? buffer_text(&trace->blocks.carry) : text_of("");
}

// Sends the message in `error` as a warning. With `strict` it stays an error, and this fails.
static bool tolerate(const struct trace *trace, const struct error *error)
{
    if (!trace->options.strict)
        warner_send(&trace->options.warner, "%s", error->message);
    return !trace->options.strict;
}

static void note_time_unit(const struct trace *trace)
{
    const struct time_scale *scale = &trace->facts.time_scale;
    const struct warner *warner = &trace->options.warner;
    const char *name = trace->reader.name, *unit = time_scale_unit(scale);
    if (unit)
        warner_note(warner, "%s: times are counted in %s, to keep their fractions", name, unit);
    else
        warner_note(warner, "%s: times are multiplied by 10^%d, to keep their fractions", name,
                    scale->decimals);
}

bool trace_finish(struct trace *trace, struct error *error)
{
    const struct trace_facts *facts = &trace->facts;
    const char *name = trace->reader.name;
    const struct sample_namer *namer = &trace->options.sample_namer;
    if (namer->name)
        namer->report(namer->context, trace->sample_hits, &trace->options.warner);
    if (facts->time_scale.decimals > 0 && trace->reader.needs & CONTENT_TIME)
        note_time_unit(trace);
    if (facts->skipped_lines > 0) {
        error_format(error, "%s:%" PRIu64 ": this line is not in the format '%s'", name,
                     trace->first_skipped_line, facts->format->name);
        if (facts->skipped_lines > 1)
            error_format(error, "%s (%" PRIu64 " such lines in all)", error->message,
                         facts->skipped_lines);
        if (!tolerate(trace, error))
            return false;
    }
    if (!report_damage(trace, error))
        return false;
    if (!facts->was_cut)
        return true;
    if (!format_is_text(facts->format))
        error_format(error, "%s: byte %" PRIu64 ": the file is cut short", name, facts->bytes);
    else if (input_was_cut(trace->blocks.input))
        error_format(error, "%s:%" PRIu64 ": the compressed file is cut short", name, facts->lines);
    else
        error_format(error, "%s:%" PRIu64 ": the last line has no end; the file may be cut short",
                     name, facts->lines);
    return tolerate(trace, error);
}
