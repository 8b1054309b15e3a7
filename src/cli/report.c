#include "views/report/report.h"
#include "analysis/merge/profile_file.h"
#include "cli/cluster.h"
#include "cli/options.h"
#include "cli/profiles.h"
#include "cli/two_builds.h"
#include "views/jit/python.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

static bool shows_inlined, holds_no_source, holds_all_source;
static bool forces_worst_cases, omits_worst_cases;
static struct strings base_files, base_elf_files, includes, excludes;
static const char *unit_word;
static struct program *base_program; // NULL without --base-elf

static size_t further_harts; // the files of a cluster that are read with the first

static const struct option_spec options[] = {
    {"inline", 0, NULL, "inlined functions have frames and rows of their own",
     .flag = &shows_inlined},
    {"no-source", 0, NULL, "leave out the text of the source files", .flag = &holds_no_source},
    {"all-source", 0, NULL, "also hold the text of files in which nothing ran",
     .flag = &holds_all_source},
    {"include", 0, "GLOB", "coverage: only these source files", .list = &includes},
    {"exclude", 0, "GLOB", "coverage: not these source files", .list = &excludes},
    {"worst-cases", 0, NULL, "add times, stack peaks and faults for any run",
     .flag = &forces_worst_cases},
    {"no-worst-cases", 0, NULL, "leave them out, which is faster", .flag = &omits_worst_cases},
    {"base", 0, "FILE", "compare with this older trace or pprof file", .list = &base_files},
    {"base-elf", 0, "ELF", "its program, if that is another build", .list = &base_elf_files},
    {"unit", 0, "WHAT", "compare instructions, cycles, time or calls", .string = &unit_word,
     .choices = metric_names},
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

// Of the newest ELF file; zeroed without one.
static struct timespec time_of_build(const struct program *program)
{
    struct timespec newest = {0};
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        struct stat status;
        if (stat(program_image(program, i)->path, &status) == 0 &&
            status.st_mtim.tv_sec > newest.tv_sec)
            newest = status.st_mtim;
    }
    return newest;
}

static struct timespec time_of_input(const struct input *input)
{
    return input && input_facts(input)->is_file ? input_facts(input)->modified
                                                : (struct timespec){0};
}

// What came before a fault in the input is shown all the same, and the page names the fault.
static struct report report_for(struct invocation *call, const char *name, struct notes *notes,
                                const struct error *fault)
{
    if (fault)
        buffer_printf(&notes->lines, "%s\n", fault->message);
    enum report_sources held = holds_no_source    ? REPORT_NO_SOURCES
                               : holds_all_source ? REPORT_ALL_SOURCES
                                                  : REPORT_SOURCES_THAT_RAN;
    return (struct report){basename(name),
                           &notes->lines,
                           call->sources,
                           &call->output,
                           held,
                           &call->warner,
                           time_of_build(call->program)};
}

static bool check_log_options(const struct invocation *call, const char *name, struct error *error)
{
    const struct region_options *region = &call->run_options.region;
    const char *option = region->from           ? "--from"
                         : region->to           ? "--to"
                         : region->inside       ? "--inside"
                         : region->hart         ? "--hart"
                         : region->task         ? "--task"
                         : shows_inlined        ? "--inline"
                         : base_files.count > 0 ? "--base"
                         : forces_worst_cases   ? "--worst-cases"
                         : includes.count > 0   ? "--include"
                         : excludes.count > 0   ? "--exclude"
                                                : NULL;
    if (call->operands.count > 1)
        return error_set(error, "%s: report shows one JIT log at a time", name);
    return !option || error_set(error, "%s: %s is for traces, and this is a JIT log", name, option);
}

static bool show_log(struct invocation *call, struct input *input, struct notes *notes,
                     struct error *error)
{
    const char *name = input_facts(input)->name;
    struct jit_log log = {0};
    struct jit_options reading = {JIT_ALL_TEXT, call->trace_options.strict, {note, notes}};
    bool done = check_log_options(call, name, error) && jit_log_read(&log, input, &reading, error);
    if (log.traces.count > 0) {
        struct report report = report_for(call, name, notes, done ? NULL : error);
        report.written = time_of_input(input);
        done &=
            jit_repair_from_source(&log, call->sources, error) && report_jit(&report, &log, error);
    } else if (done) {
        done = error_set(error, "%s: the log holds no trace", name);
    }
    jit_log_free(&log);
    input_close(input);
    return done;
}

static bool write_page(struct invocation *call, const struct report *report, struct report_run run,
                       struct error *error)
{
    struct program *placed = run.profile->code->program;
    if (call->program &&
        !(run.disassembly = disassembly_create(placed, call->objdump, &call->warner, error)))
        return false;
    bool done = report_trace(report, &run, error);
    disassembly_free(run.disassembly);
    return done;
}

static struct merge_options options_for(struct invocation *call, const struct strings *files,
                                        struct program *program, struct notes *notes)
{
    struct profile_detail detail = {0};
    report_ask_for_detail(shows_inlined, base_files.count > 0, &detail);
    struct merge_options reading = invocation_merge_options(call, files, program, &detail);
    reading.failures = reading.each.trace.warner = (struct warner){note, notes};
    return reading;
}

// Reads the old run, if there is one.
static bool read_base(struct invocation *call, struct report_base *base, struct notes *notes,
                      struct error *error)
{
    size_t unit = METRIC_DEFAULT;
    if (base_files.count == 0)
        return true;
    if (unit_word && !options_choose("--unit", unit_word, metric_names, &unit, error))
        return false;
    warn_of_two_builds(call->program, BASE_ELF_ADVICE, &call->warner);
    // A pprof file knows its own build, which need not be the new one.
    bool borrows_program = base_elf_files.count == 0 && !files_are_profiles(&base_files);
    struct merge_options reading =
        options_for(call, &base_files, borrows_program ? call->program : base_program, notes);
    *base = (struct report_base){base_files.count == 1 ? basename(base_files.items[0]) : "a sum",
                                 {invocation_read_profile(call, &reading, error)},
                                 unit};
    return base->profiles[OLD] != NULL;
}

// Takes over `input`: the only file, or NULL if there are several. Only a single trace has a
// timeline.
static bool show_new_run(struct invocation *call, struct input *input, struct report_base *base,
                         struct notes *notes, struct error *error)
{
    const char *trace_name =
        input && !profile_file_is_pprof(input) ? input_facts(input)->name : NULL;
    struct timespec written = time_of_input(input);
    struct timeline timeline = {0};
    struct profile_watcher watcher = timeline_watcher(&timeline);
    struct merge_options reading = options_for(call, &call->operands, call->program, notes);
    reading.opened = input;
    reading.each.watcher = trace_name ? &watcher : NULL;
    struct worst_cases worst = {holds_no_source ? NULL : call->sources, forces_worst_cases};
    struct run_options accompanied = call->run_options;
    if (trace_name && !omits_worst_cases)
        accompanied.companions = worst_cases_companions(&worst);
    reading.each.run = &accompanied;
    if (forces_worst_cases && !trace_name)
        note(notes, "warning", "a sum has no worst cases; they need a single trace");
    struct profile *profile = base->profiles[NEW] = invocation_read_profile(call, &reading, error);
    bool done = profile != NULL;
    if (done) {
        uint64_t runs = profile->provenance.runs;
        char count[sizeof "18446744073709551615 traces"];
        if (further_harts > 0)
            snprintf(count, sizeof count, "%zu harts", further_harts + 1);
        else
            snprintf(count, sizeof count, "%" PRIu64 " trace%s", runs, runs == 1 ? "" : "s");
        struct report report = report_for(call, trace_name && !further_harts ? trace_name : count,
                                          notes, *call->damage.message ? &call->damage : NULL);
        report.written = written;
        struct report_run run = {profile,
                                 trace_name ? &timeline : NULL,
                                 call->operands.items,
                                 call->operands.count,
                                 .jobs = reading.jobs,
                                 .base = base->profiles[OLD] ? base : NULL,
                                 .shows_inlined = shows_inlined,
                                 .covered_files = {includes.items, excludes.items}};
        run.worst_cases = worst_cases_are_shown(&worst, profile, &timeline) ? &worst : NULL;
        done = write_page(call, &report, run, error);
    }
    worst_cases_free(&worst);
    profile_free(profile);
    timeline_free(&timeline);
    return done && invocation_finish(call, error);
}

static bool show_profile(struct invocation *call, struct input *input, struct notes *notes,
                         struct error *error)
{
    struct report_base base = {0};
    bool done = read_base(call, &base, notes, error);
    if (done)
        done = show_new_run(call, input, &base, notes, error);
    else
        input_close(input);
    profile_free(base.profiles[OLD]);
    return done;
}

// Of several files, the first tells whether they are JIT logs. Looking into a pipe would consume
// it, and a file that cannot be read does not stop a sum.
static bool show_files(struct invocation *call, struct notes *notes, struct error *error)
{
    const char *path = call->operands.items[0];
    bool is_sum = call->operands.count > 1;
    struct stat status;
    struct error ignored;
    if (is_sum && (stat(path, &status) != 0 || !S_ISREG(status.st_mode)))
        return show_profile(call, NULL, notes, error);
    struct input *input = input_open(path, is_sum ? &ignored : error);
    if (input && jit_is_log(input))
        return show_log(call, input, notes, error);
    if (!is_sum)
        return input && show_profile(call, input, notes, error);
    input_close(input);
    return show_profile(call, NULL, notes, error);
}

static bool has_standard_input(const struct strings *files)
{
    for (size_t i = 0; i < files->count; i++) {
        if (strcmp(files->items[i], "-") == 0)
            return true;
    }
    return false;
}

// Comes before the output is opened, so that this cannot replace a file of the old run.
static bool prepare_base(struct invocation *call, struct error *error)
{
    if (base_files.count == 0 && (base_elf_files.count > 0 || unit_word))
        return error_set(error, "--%s needs --base", unit_word ? "unit" : "base-elf");
    if (base_elf_files.count > 0 && !call->program && !files_are_profiles(&call->operands))
        return error_set(error, "--base-elf is the old run's program; give the new run's too");
    if (has_standard_input(&base_files) && has_standard_input(&call->operands))
        return error_set(error, "only one of the runs can be standard input");
    for (size_t i = 0; i < base_files.count; i++) {
        if (!invocation_add_input(call, base_files.items[i], error))
            return false;
    }
    for (size_t i = 0; i < base_elf_files.count; i++) {
        if (!invocation_add_elf(call, &base_program, base_elf_files.items[i], error))
            return false;
    }
    return true;
}

static bool write_report(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return invocation_lacks_trace(call, error);
    if (holds_no_source && holds_all_source)
        return error_set(error, "--no-source cannot go with --all-source");
    if (forces_worst_cases && omits_worst_cases)
        return error_set(error, "--worst-cases cannot go with --no-worst-cases");
    if ((includes.count && !array_push(&includes, NULL)) ||
        (excludes.count && !array_push(&excludes, NULL)))
        return error_no_memory(error);
    // The old run is read with the same options, which must then not be those of a cluster.
    size_t file_count = call->operands.count;
    if (base_files.count == 0 && !invocation_join_cluster(call, error))
        return false;
    further_harts = file_count - call->operands.count;
    if (!prepare_base(call, error) || !invocation_open_output(call, call->output_path, error))
        return false;
    if (call->output.buffer.terminal)
        return error_set(error, "report writes a web page; name its file with -o report.html");
    struct notes notes = {call->warner, PTHREAD_MUTEX_INITIALIZER};
    bool done = show_files(call, &notes, error);
    buffer_free(&notes.lines);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    bool done = write_report(call, error);
    program_free(base_program);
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
        "files, are summed; a sum has no timeline. The files of a cluster, one for each\n"
        "hart, are one run and have one. With --base it also shows what got slower or\n"
        "faster. A run of firmware also gets its times, stack peaks and faults.\n\n"
        "  tracegloss report fw.elf trace.log -o report.html\n"
        "  tracegloss report --base old.log --base-elf old.elf new.log new.elf -o r.html\n"
        "  tracegloss report prog.jitlog -o report.html\n",
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_OBJDUMP | TAKES_MANY,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES,
    .run = run,
};
