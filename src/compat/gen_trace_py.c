// Lines become records in parallel, are decoded in order, and are printed in parallel again. A
// batch holds them in its `marks`, one for each line.
#include "compat/gen_trace_py.h"

#include "compat/llvm_mc.h"
#include "console/console.h"
#include "formats/snitch/listing.h"
#include "formats/snitch/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    UNREADABLE = 0xff, // a record's kind
    SCRIPT_FAILURE = 1,
};

struct generation {
    const struct gen_trace_py_arguments *arguments;
    const char *name; // of the trace
    struct dasm_decoder decoder;
    struct llvm_mc mc;
    struct dma_transfers transfers;
    uint64_t line_number;
    bool has_given_up;
};

static struct dasm_record *records_of(const struct batch *batch)
{
    return (struct dasm_record *)(void *)batch->marks.items;
}

static bool read_record(const struct line_index *lines, struct text line, struct signals *signals,
                        struct dasm_record *record)
{
    struct event event;
    struct dasm_columns columns;
    if (!dasm_read_columns(lines, line, &event, &columns) || !event.privilege)
        return false;
    signals->is_malformed = false;
    bool has_signals = columns.dictionary.length > 0;
    return (!has_signals || signals_read(signals, lines, columns.dictionary)) &&
           dasm_record_read(record, &event, columns.assembly, has_signals ? signals : NULL) &&
           !signals->is_malformed && !(record->flags & DASM_IS_UNDEFINED) &&
           (record->has_pc || record->kind != DASM_CORE);
}

static void parse_records(const struct reader *reader, struct batch *batch)
{
    size_t count = batch->lines.ends.count;
    if (!reader->needs)
        return;
    if (!array_reserve(&batch->marks, count * sizeof(struct dasm_record) / sizeof(void *) + 1)) {
        batch->out_of_memory = true;
        return;
    }
    struct dasm_record *records = records_of(batch);
    struct signals signals = {0};
    for (size_t i = 0; i < count; i++) {
        if (!read_record(&batch->lines, line_index_get(&batch->lines, i), &signals, &records[i]))
            records[i] = (struct dasm_record){.kind = UNREADABLE, .flags = DASM_IS_SILENT};
    }
}

// A first pass, so that llvm-mc starts once and not for every block with new code.
static bool gather_words(void *context, struct batch *batch, struct error *error)
{
    const size_t digits = 8;
    struct generation *generation = context;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        const char *end = memchr(line.start, ')', line.length);
        uint64_t word;
        if (end && (size_t)(end - line.start) > digits &&
            field_hex((struct text){end - digits, digits}, &word) &&
            llvm_mc_is_whole_word((uint32_t)word) && !llvm_mc_want(&generation->mc, (uint32_t)word))
            return error_no_memory(error);
    }
    return true;
}

static bool look_ahead(struct generation *generation, struct trace *trace, struct error *error)
{
    struct trace *fork = trace_fork(trace, TRACE_PIPE_LOOK_AHEAD, error);
    bool done = fork && trace_read(fork, &(struct view){0, generation, gather_words}, error);
    trace_close(fork);
    return done;
}

static bool shows_assembly(const struct dasm_record *record)
{
    return record->flags & DASM_ISSUES && record->kind != DASM_SEQUENCER;
}

static bool disassemble(struct generation *generation, struct batch *batch, struct error *error)
{
    struct dasm_record *first = records_of(batch), *end = first + batch->lines.ends.count;
    struct llvm_mc *mc = &generation->mc;
    for (const struct dasm_record *record = first; record < end; record++) {
        if (shows_assembly(record) && record->has_word && !llvm_mc_want(mc, record->word))
            return error_no_memory(error);
    }
    if (!llvm_mc_ask(mc, error))
        return false;
    for (struct dasm_record *record = first; record < end; record++) {
        if (!shows_assembly(record))
            continue;
        struct mc_answer answer =
            record->has_word ? *llvm_mc_want(mc, record->word) : mc_answer_of(record->assembly);
        record->assembly = answer.assembly;
        if (record->kind == DASM_FPU) {
            record->fpu.source_lanes = answer.source_lanes;
            record->fpu.destination_lanes = answer.destination_lanes;
        } else if (record->kind == DASM_CORE &&
                   !dma_transfers_note(&generation->transfers, record)) {
            return error_no_memory(error);
        }
    }
    return true;
}

// In the script's own words, which users search their logs for.
static void report_stray_result(const struct dasm_record *record, bool is_fatal)
{
    bool is_core = record->kind == DASM_CORE;
    fprintf(stderr, "%s: In cycle %" PRIu64 ", %s attempts writeback to %s, but none in flight.\n",
            is_fatal ? "FATAL" : "WARNING", record->cycle,
            record->kind == DASM_LENT_FPU        ? "DCA"
            : record->flags & DASM_WRITES_RESULT ? "FPU"
                                                 : "LSU",
            is_core ? snitch_integer_names[record->core.loaded_register]
                    : snitch_float_names[record->fpu.written]);
}

// Says what is wrong with the line, and returns whether the script would go on.
static bool tolerates(const struct generation *generation, struct dasm_record *record,
                      enum dasm_verdict verdict, bool is_cut)
{
    const struct gen_trace_py_arguments *arguments = generation->arguments;
    if (verdict == DASM_STRAY_RESULT) {
        report_stray_result(record, !arguments->permissive);
        return arguments->permissive;
    }
    struct error error;
    error_format(&error, "%s:%" PRIu64 ": %s", generation->name, generation->line_number,
                 verdict == DASM_STRAY_ISSUE
                     ? "the FPU runs an instruction that the core is not shown to hand over"
                 : is_cut ? "the last line is cut short"
                          : "this line is not one of a raw Snitch trace, or has undefined values");
    record->flags |= DASM_IS_SILENT;
    bool goes_on = arguments->permissive && arguments->style.is_2026;
    if (goes_on) {
        warner_send(&console_warner, "%s", error.message);
        return true;
    }
    error_format(&error, "%s; gen_trace.py stops here, 'tracegloss sections' does not",
                 error.message);
    console_fail(&error);
    return false;
}

static bool decode_records(void *context, struct batch *batch, struct error *error)
{
    struct generation *generation = context;
    if (generation->arguments->style.is_2026 && !disassemble(generation, batch, error))
        return false;
    struct dasm_record *records = records_of(batch);
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct dasm_record *record = &records[i];
        bool is_readable = record->kind != UNREADABLE;
        generation->line_number++;
        enum dasm_verdict verdict =
            is_readable ? dasm_decode(&generation->decoder, record) : DASM_FITS;
        if (verdict == DASM_NO_MEMORY)
            return error_no_memory(error);
        if ((!is_readable || verdict != DASM_FITS) &&
            !tolerates(generation, record, verdict,
                       batch_line_is_cut(batch, line_index_get(&batch->lines, i)))) {
            batch->lines.ends.count = i;
            batch->is_last = generation->has_given_up = true;
        }
    }
    return true;
}

static void list_records(const void *context, struct batch *batch)
{
    const struct generation *generation = context;
    struct dasm_record *records = records_of(batch);
    struct buffer *out = &batch->output, escaped = buffer_like(out);
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        if (records[i].flags & DASM_IS_SILENT)
            continue;
        if (out->terminal) {
            escaped.length = 0;
            buffer_add_untrusted(&escaped, records[i].assembly);
            records[i].assembly = buffer_text(&escaped);
        }
        dasm_list(out, &records[i], &generation->arguments->style);
        buffer_add_char(out, '\n');
    }
    out->failed |= escaped.failed;
    buffer_free(&escaped);
}

static bool write_text(struct generation *generation, struct trace *trace, struct output *output,
                       struct error *error)
{
    const struct gen_trace_py_arguments *arguments = generation->arguments;
    struct view view = {CONTENT_TEXT, generation, decode_records, list_records, output};
    generation->name = trace_facts(trace)->input->name;
    if ((arguments->style.is_2026 && !look_ahead(generation, trace, error)) ||
        !trace_read(trace, &view, error) || !trace_finish(trace, error))
        return false;
    // Without a single line of text, the input was the wrong file, and an earlier output stays.
    if (generation->has_given_up)
        return !generation->decoder.has_line || output_commit(output, error);
    if (!generation->decoder.has_line)
        return error_set(error, "%s: the trace is empty", generation->name);
    dasm_decoder_finish(&generation->decoder);
    gen_trace_py_add_trailer(&output->buffer, &generation->decoder, arguments->all_keys);
    return output_commit(output, error);
}

static bool write_json(const struct generation *generation, bool is_of_dma, struct error *error)
{
    const struct gen_trace_py_arguments *arguments = generation->arguments;
    const char *path = is_of_dma ? arguments->dma_metrics : arguments->metrics;
    // Only the DMA core has a log, but make names one for every core.
    if (!path || (is_of_dma && (!arguments->dma_log || access(arguments->dma_log, F_OK) != 0)))
        return true;
    const char *inputs[] = {arguments->trace, arguments->dma_log, NULL};
    struct output output;
    bool done = console_open_output(&output, path, inputs, error);
    if (done && is_of_dma)
        done = dma_transfers_add_json(&generation->transfers, arguments->dma_log, &output.buffer,
                                      error);
    else if (done)
        gen_trace_py_add_json(&output.buffer, &generation->decoder);
    done = done && output_commit(&output, error);
    console_close_output(&output);
    return done;
}

// With -o and -d, one misplaced word is enough to name a trace as an output.
static bool refuse_raw_trace(const char *path, struct error *error)
{
    struct stat file;
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || output_is_standard(&file))
        return true;
    struct error unused;
    struct text head;
    struct input *input = input_open(path, &unused);
    bool is_trace = input && input_peek(input, 4096, &head, &unused) && text_find(head, "#; {'");
    input_close(input);
    return !is_trace || error_set(error, "%s: this is a raw trace, and is not replaced", path);
}

static bool generate(struct generation *generation, struct error *error)
{
    static const struct format records = {.name = "text", .parse = parse_records};
    const struct gen_trace_py_arguments *arguments = generation->arguments;
    struct trace_options options = {
        .format = &records, .jobs = console_default_jobs(), .may_be_empty = true};
    if (!refuse_raw_trace(arguments->output, error) ||
        !refuse_raw_trace(arguments->metrics, error) ||
        !refuse_raw_trace(arguments->dma_metrics, error))
        return false;
    const char *inputs[] = {arguments->trace, arguments->dma_log, NULL};
    struct output output;
    struct trace *trace = NULL;
    bool done = console_open_output(&output, arguments->output, inputs, error) &&
                (trace = trace_open(input_open(arguments->trace, error), &options, error)) &&
                write_text(generation, trace, &output, error);
    trace_close(trace);
    console_close_output(&output);
    return done && (generation->has_given_up ||
                    (write_json(generation, false, error) && write_json(generation, true, error)));
}

bool gen_trace_py(const struct gen_trace_py_arguments *arguments, int *status, struct error *error)
{
    struct generation *generation = calloc(1, sizeof *generation);
    if (!generation)
        return error_no_memory(error);
    generation->arguments = arguments;
    generation->decoder.style = arguments->style;
    generation->mc = (struct llvm_mc){arguments->mc_exec, arguments->mc_flags};
    generation->transfers.repeats = 1;
    bool done = generate(generation, error);
    bool is_busy = done && !generation->has_given_up && dasm_decoder_is_busy(&generation->decoder);
    if (is_busy)
        warner_send(&console_warner,
                    "%s: the trace ends with instructions under way, so it and its metrics may be "
                    "incomplete",
                    strcmp(arguments->trace, "-") == 0 ? "standard input" : arguments->trace);
    if (generation->has_given_up || (is_busy && arguments->style.is_2026 && !arguments->permissive))
        *status = SCRIPT_FAILURE;
    dasm_decoder_free(&generation->decoder);
    llvm_mc_free(&generation->mc);
    free(generation->transfers.sizes.items);
    free(generation);
    return done;
}
