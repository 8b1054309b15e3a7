#include "views/report/report.h"
#include "analysis/merge/profile_file.h"
#include "cli/profiles.h"
#include "views/jit/python.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static bool shows_inlined, holds_no_source, holds_all_source;

static const struct option_spec options[] = {
    {"inline", 0, NULL, "inlined functions have frames and rows of their own",
     .flag = &shows_inlined},
    {"no-source", 0, NULL, "leave out the text of the source files", .flag = &holds_no_source},
    {"all-source", 0, NULL, "also hold the text of files in which nothing ran",
     .flag = &holds_all_source},
    PROFILE_OPTIONS,
    {0},
};

// Whoever reads the page may never see the terminal, so warnings go to both.
struct notes {
    struct warner console;
    pthread_mutex_t lock;
    struct buffer lines;
};

static void note(void *context, const char *kind, const char *message)
{
    struct notes *notes = context;
    // What has no kind is a failure, which -q does not hide.
    warner_format(*kind ? &notes->console : &console_warner, kind, "%s", message);
    pthread_mutex_lock(&notes->lock);
    buffer_printf(&notes->lines, "%s\n", message);
    pthread_mutex_unlock(&notes->lock);
}

// What came before a fault in the input is shown all the same, and the page names the fault.
static struct report report_for(struct invocation *call, const char *name, struct notes *notes,
                                const struct error *fault)
{
    if (fault)
        buffer_printf(&notes->lines, "%s\n", fault->message);
    call->output.buffer.failed |= notes->lines.failed;
    enum report_sources held = holds_no_source    ? REPORT_NO_SOURCES
                               : holds_all_source ? REPORT_ALL_SOURCES
                                                  : REPORT_SOURCES_THAT_RAN;
    return (struct report){basename(name), buffer_text(&notes->lines),
                           call->sources,  &call->output,
                           held,           &call->warner};
}

static bool show_log(struct invocation *call, struct input *input, struct notes *notes,
                     struct error *error)
{
    const char *name = input_facts(input)->name;
    struct jit_log log = {0};
    struct jit_options reading = {JIT_ALL_TEXT, call->trace_options.strict, {note, notes}};
    bool done = jit_log_read(&log, input, &reading, error);
    if (log.traces.count > 0) {
        struct report report = report_for(call, name, notes, done ? NULL : error);
        done &=
            jit_repair_from_source(&log, call->sources, error) && report_jit(&report, &log, error);
    } else if (done) {
        done = error_set(error, "%s: the log holds no trace", name);
    }
    jit_log_free(&log);
    input_close(input);
    return done;
}

static bool write_page(struct invocation *call, const struct report *report,
                       const struct profile *profile, const struct timeline *timeline,
                       struct error *error)
{
    struct disassembly *disassembly = NULL;
    struct program *placed = profile->code->program;
    if (call->program &&
        !(disassembly = disassembly_create(placed, call->objdump, &call->warner, error)))
        return false;
    bool done = report_trace(report, profile, timeline, disassembly, shows_inlined, error);
    disassembly_free(disassembly);
    return done;
}

// `input` is the only file, or NULL if there are several. Only a single trace has a timeline.
static bool show_profile(struct invocation *call, struct input *input, struct notes *notes,
                         struct error *error)
{
    const char *trace_name =
        input && !profile_file_is_pprof(input) ? input_facts(input)->name : NULL;
    struct timeline timeline = {0};
    struct profile_watcher watcher = timeline_watcher(&timeline);
    struct profile_detail detail = {0};
    report_ask_for_detail(shows_inlined, &detail);
    struct merge_options reading =
        invocation_merge_options(call, &call->operands, call->program, &detail);
    reading.opened = input;
    reading.failures = reading.each.trace.warner = (struct warner){note, notes};
    reading.each.watcher = trace_name ? &watcher : NULL;
    struct profile *profile = invocation_read_profile(call, &reading, error);
    bool done = profile != NULL;
    if (done) {
        uint64_t runs = profile->provenance.runs;
        char sum_name[sizeof "18446744073709551615 traces"];
        snprintf(sum_name, sizeof sum_name, "%" PRIu64 " trace%s", runs, runs == 1 ? "" : "s");
        struct report report = report_for(call, trace_name ? trace_name : sum_name, notes,
                                          *call->damage.message ? &call->damage : NULL);
        done = write_page(call, &report, profile, trace_name ? &timeline : NULL, error);
    }
    profile_free(profile);
    timeline_free(&timeline);
    return done && invocation_finish(call, error);
}

static bool show_files(struct invocation *call, struct notes *notes, struct error *error)
{
    if (call->operands.count != 1)
        return show_profile(call, NULL, notes, error);
    struct input *input = input_open(call->operands.items[0], error);
    return input && (jit_is_log(input) ? show_log : show_profile)(call, input, notes, error);
}

static bool run(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return invocation_lacks_trace(call, error);
    if (holds_no_source && holds_all_source)
        return error_set(error, "--no-source cannot go with --all-source");
    if (!invocation_open_output(call, call->output_path, error))
        return false;
    if (call->output.buffer.terminal)
        return error_set(error, "report writes a web page; name its file with -o report.html");
    struct notes notes = {call->warner, PTHREAD_MUTEX_INITIALIZER};
    bool done = show_files(call, &notes, error);
    buffer_free(&notes.lines);
    return done;
}

const struct command report_command = {
    .name = "report",
    .summary = "one web page to explore a run, or a JIT log",
    .operands = "[ELF]... TRACE...",
    .description =
        "Writes one HTML file that needs no network: a summary, a flame graph, a\n"
        "timeline, the functions, and the source with its costs and coverage. For PyPy's\n"
        "JIT log it shows loops, bridges, failing guards and ops. The file holds the text\n"
        "of the source files in which something ran. Several traces, or exported pprof\n"
        "files, are summed; a sum has no timeline.\n\n"
        "  tracegloss report fw.elf trace.log -o report.html\n"
        "  tracegloss report prog.jitlog -o report.html\n",
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_OBJDUMP | TAKES_MANY,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES,
    .run = run,
};
