#include "cli/command.h"
#include "cli/options.h"
#include "jit/query.h"
#include "views/jit/python.h"
#include "views/jit/view.h"

#include <stdlib.h>

enum form {
    FORM_TEXT,
    FORM_JSON
};

enum {
    ROWS_ON_A_TERMINAL = 20
};

#define NOT_GIVEN UINT64_MAX

static const char *const forms[] = {"text", "json", NULL};
static const char *const show_words[] = {"summary", "guards", "costs", "source", "ops", NULL};

static const char *show_word = "summary", *query_text = "", *stage_word;
static uint64_t trace_id = NOT_GIVEN, rows = NOT_GIVEN, jobs;
static bool with_code, strict;
static struct jit_query query;

static const struct option_spec options[] = {
    {"show", 0, "VIEW", "summary (the default), guards, costs, source or ops", .string = &show_word,
     .choices = show_words},
    {"query", 0, "QUERY", "only the traces that QUERY selects", .string = &query_text},
    {"trace", 0, "ID", "only the trace with this id", .number = &trace_id},
    {"stage", 0, "STAGE", "ops as recorded (noopt), optimized (opt) or asm", .string = &stage_word,
     .choices = jit_stage_names},
    {"code", 0, NULL, "list the asm stage with its machine code", .flag = &with_code},
    {"rows", 'n', "ROWS", "loops or lines to show (terminal: 20; 0 is all)", .number = &rows},
    {"strict", 0, NULL, "a cut file is an error", .flag = &strict},
    {"jobs", 'j', "N", NULL, .number = &jobs}, // as other commands take it; one thread reads a log
    {0},
};

static bool choose_view(struct jit_view *view, const struct invocation *call, struct error *error)
{
    size_t show, stage = with_code ? JIT_ASM : JIT_STAGE_KINDS;
    if (!options_choose("--show", show_word, show_words, &show, error) ||
        (stage_word && !options_choose("--stage", stage_word, jit_stage_names, &stage, error)))
        return false;
    view->show = show;
    view->stage = stage;
    view->with_code = with_code;
    if (stage != JIT_STAGE_KINDS && !jit_view_is_listing(view))
        return error_set(error, "--stage and --code go with --show source or --show ops");
    if (with_code && (stage != JIT_ASM || call->form == FORM_JSON))
        return error_set(error, "--code shows the asm stage, as text");
    return jit_query_parse(&query, text_of(query_text), error);
}

static enum jit_detail detail_for(const struct jit_view *view, enum form form,
                                  const struct input *input)
{
    if (jit_view_is_listing(view))
        return input_facts(input)->is_file ? JIT_ALL_OFFSETS : JIT_ALL_TEXT;
    return form == FORM_JSON || query.count > 0 || view->show == JIT_SHOW_COSTS ? JIT_ALL_OPS
                                                                                : JIT_COMPILED_OPS;
}

// With JIT_ALL_OFFSETS the input is left unread, for the listing.
static bool read_log(struct jit_log *log, struct input *input, const struct jit_options *reading,
                     struct error *error)
{
    if (reading->detail != JIT_ALL_OFFSETS)
        return jit_log_read(log, input, reading, error);
    struct input *fork = input_fork(input, 0, error);
    bool done = fork && jit_log_read(log, fork, reading, error);
    input_close(fork);
    return done;
}

static bool show_view(const struct jit_view *view, enum form form, struct error *error)
{
    if (form == FORM_JSON)
        return jit_show_json(view, error);
    if (view->show == JIT_SHOW_SUMMARY)
        return jit_show_summary(view, error);
    return jit_view_is_listing(view) ? jit_show_listing(view, error)
                                     : jit_show_ranking(view, error);
}

static bool show_log(struct invocation *call, struct jit_log *log, struct jit_view view,
                     struct error *error)
{
    if (!jit_repair_from_source(log, call->sources, error))
        return false;
    bool *selected = jit_query_select(&query, log, error);
    if (!selected)
        return false;
    bool found = false;
    for (size_t i = 0; i < log->traces.count; i++) {
        selected[i] &= trace_id == NOT_GIVEN || log->traces.items[i]->id == trace_id;
        found |= selected[i];
    }
    if (!found) {
        warner_send(&call->warner, "no trace is selected");
        call->status = STATUS_NO;
    }
    view.log = log;
    view.selected = selected;
    if (rows != NOT_GIVEN)
        view.rows = rows;
    else if (call->output.buffer.terminal && call->form == FORM_TEXT)
        view.rows = ROWS_ON_A_TERMINAL;
    bool done = (!found && call->form == FORM_TEXT) || show_view(&view, call->form, error);
    free(selected);
    return done && output_flush(&call->output, error);
}

static bool run(struct invocation *call, struct error *error)
{
    struct jit_view view = {.sources = call->sources,
                            .output = &call->output,
                            .warner = call->warner,
                            .objdump = call->objdump};
    if (call->operands.count != 1)
        return error_set(error,
                         "jit reads one log ('-' for standard input); see 'tracegloss jit -h'");
    if (!choose_view(&view, call, error) || !invocation_open_output(call, call->output_path, error))
        return false;
    struct input *input = input_open(call->operands.items[0], error);
    if (!input)
        return false;
    struct jit_log log = {0};
    struct jit_options reading = {detail_for(&view, call->form, input), strict, call->warner,
                                  .finds_origins = view.show == JIT_SHOW_COSTS};
    struct jit_rereader rereader = {&log, input};
    view.rereader = reading.detail == JIT_ALL_OFFSETS ? &rereader : NULL;
    bool done = read_log(&log, input, &reading, error);
    // What came before a fault is shown all the same.
    if (log.traces.count > 0)
        done &= show_log(call, &log, view, error);
    else if (done)
        done = error_set(error, "%s: the log holds no trace", input_facts(input)->name);
    if (input_facts(input)->is_file)
        sources_warn_of_newer(call->sources, input_facts(input)->modified, &call->warner);
    free(rereader.texts.items);
    jit_log_free(&log);
    input_close(input);
    return done;
}

const struct command jit_command = {
    .name = "jit",
    .summary = "what PyPy compiled, and why it is slow",
    .operands = "LOG",
    .description =
        "Reads the log that PyPy writes when run with JITLOG=FILE. --show picks the view:\n\n"
        "  summary  the hottest loops, each with its tree of bridges\n"
        "  guards   Python lines by how often their guards failed\n"
        "  costs    Python lines by the calls and allocations left in them\n"
        "  source   each Python line with its bytecodes and the ops that they became\n"
        "  ops      the log's ops as they are\n\n"
        "A query joins loops, bridges, op(\"NAME\") and func(\"NAME\") with &, |, ! and ().\n"
        "\n"
        "  JITLOG=prog.jitlog pypy3 prog.py\n"
        "  tracegloss jit prog.jitlog --show guards\n"
        "  tracegloss jit prog.jitlog --show source --query 'loops & func(\"parse\")'\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_SOURCES | TAKES_OBJDUMP,
    .run = run,
};
