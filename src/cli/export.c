#include "views/export/export.h"
#include "analysis/coverage/coverage.h"
#include "analysis/merge/profile_file_encode.h"
#include "cli/cluster.h"
#include "cli/options.h"
#include "cli/profiles.h"
#include "views/profile/figures.h"

#include <fnmatch.h>

enum form {
    FOLDED,
    SVG,
    PPROF,
    CALLGRIND,
    PERFETTO,
    CHROME,
    LCOV,
    VCD,
};

// The options that only some forms have a use for.
enum {
    USES_UNIT = 1 << 0,
    USES_INLINE = 1 << 1,
    USES_DEPTH = 1 << 2,
    USES_MIN_DURATION = 1 << 3,
    USES_PATTERNS = 1 << 4,
    FOR_FLAMES = USES_UNIT | USES_INLINE | USES_DEPTH,
    FOR_TIMELINES = USES_UNIT | USES_DEPTH | USES_MIN_DURATION,
};

static const char *const forms[] = {
    [FOLDED] = "folded",       [SVG] = "svg",           [PPROF] = "pprof",
    [CALLGRIND] = "callgrind", [PERFETTO] = "perfetto", [CHROME] = "chrome",
    [LCOV] = "lcov",           [VCD] = "vcd",           NULL};

static const struct exporter {
    const char *file_names[3]; // patterns
    unsigned uses;
    profile_export *from_profile;
    timeline_export *from_run;
} exporters[] = {
    [FOLDED] = {{"*.folded", "*.collapsed"}, FOR_FLAMES, export_folded},
    [SVG] = {{"*.svg"}, FOR_FLAMES, export_svg},
    [PPROF] = {{"*.pprof", "*.pb.gz", "*.pprof.gz"}, FOR_FLAMES, export_pprof},
    [CALLGRIND] = {{"*.callgrind", "callgrind.out*"}, USES_INLINE, export_callgrind},
    [PERFETTO] = {{"*.pftrace", "*.perfetto", "*.perfetto-trace"},
                  FOR_TIMELINES,
                  .from_run = export_perfetto},
    [CHROME] = {{"*.json"}, FOR_TIMELINES, .from_run = export_chrome},
    [LCOV] = {{"*.info", "*.lcov"}, USES_INLINE | USES_PATTERNS, export_lcov},
    [VCD] = {{"*.vcd"}, USES_UNIT | USES_INLINE, .from_run = export_vcd},
};

static struct export_options settings;
static const char *unit_word;
static struct strings includes, excludes;

static const struct option_spec options[] = {
    {"unit", 0, "WHAT", "instructions, cycles, time or calls", .string = &unit_word,
     .choices = metric_names},
    {"inline", 0, NULL, "show inlined functions", .flag = &settings.shows_inlined},
    {"depth", 0, "N", "only the outermost N levels", .number = &settings.depth},
    {"min-duration", 0, "N", "timelines: only calls that last N units or more",
     .number = &settings.min_duration},
    {"include", 0, "GLOB", "coverage: only these source files", .list = &includes},
    {"exclude", 0, "GLOB", "coverage: not these source files", .list = &excludes},
    PROFILE_OPTIONS,
    {0},
};

static bool choose_form(struct invocation *call, struct error *error)
{
    const char *path = call->output_path;
    if (call->form_was_given || !path || strcmp(path, "-") == 0)
        return true;
    for (call->form = 0; call->form < COUNT_OF(exporters); call->form++) {
        const struct exporter *exporter = &exporters[call->form];
        for (size_t i = 0; i < COUNT_OF(exporter->file_names) && exporter->file_names[i]; i++) {
            if (fnmatch(exporter->file_names[i], basename(path), FNM_CASEFOLD) == 0)
                return true;
        }
    }
    return error_set(error,
                     "%s: the name does not tell the form; give -f, or end it with .folded, .svg, "
                     ".pprof, .callgrind, .pftrace, .json, .vcd or .info",
                     path);
}

static bool check_options(const struct invocation *call, struct error *error)
{
    unsigned unused = ~exporters[call->form].uses;
    const char *idle = unit_word && (unused & USES_UNIT)                       ? "unit"
                       : settings.shows_inlined && (unused & USES_INLINE)      ? "inline"
                       : settings.depth && (unused & USES_DEPTH)               ? "depth"
                       : settings.min_duration && (unused & USES_MIN_DURATION) ? "min-duration"
                       : includes.count && (unused & USES_PATTERNS)            ? "include"
                       : excludes.count && (unused & USES_PATTERNS)            ? "exclude"
                                                                               : NULL;
    if (idle)
        return error_set(error, "--%s does not apply to %s", idle, forms[call->form]);
    return settings.unit != METRIC_CALLS || !exporters[call->form].from_run ||
           error_set(error, "a timeline's --unit is instructions, cycles or time");
}

static bool require_lines(const struct invocation *call, struct error *error)
{
    if (!call->program)
        return error_set(error, "coverage needs the program's ELF file");
    for (size_t i = 0; i < program_image_count(call->program); i++) {
        if (program_image(call->program, i)->has_lines)
            return true;
    }
    return error_set(error, "%s: coverage needs line numbers; build it with -g",
                     program_image(call->program, 0)->path);
}

static bool check_output(const struct invocation *call, struct error *error)
{
    return !call->output.buffer.terminal || (call->form != PPROF && call->form != PERFETTO) ||
           error_set(error, "%s is binary, and not for a terminal; give -o FILE",
                     forms[call->form]);
}

static bool show_timeline(struct invocation *call, struct run *run, struct error *error)
{
    settings.title = basename(call->program ? program_image(call->program, 0)->path
                                            : trace_facts(run->trace)->input->name);
    return check_output(call, error) &&
           run_require(run, CONTENT_INSTRUCTIONS | CONTENT_CALLS, error) &&
           exporters[call->form].from_run(run, &settings, &call->output, error);
}

static struct profile_detail detail_for(enum form form)
{
    struct profile_detail detail = {.counts_jumps = form == LCOV};
    if (form == PPROF)
        profile_file_detail(&detail);
    else if (form == FOLDED || form == SVG)
        detail.paths = settings.shows_inlined ? PATHS_OF_ADDRESSES : PATHS_OF_FUNCTIONS;
    return detail;
}

static void note_pruning(const struct invocation *call, const struct profile *profile)
{
    struct cost pruned = profile_pruned_cost(profile, settings.shows_inlined);
    if (cost_is_zero(pruned))
        return;
    struct buffer note = {0};
    figures_add_pruned(&note, pruned, profile->total);
    warner_note(&call->warner, "%.*s", TEXT_ARGUMENTS(buffer_text(&note)));
    buffer_free(&note);
}

static bool check_coverage(const struct profile *profile, struct error *error)
{
    const char *obstacle = coverage_obstacle(profile);
    return !obstacle || error_set(error, "%s", obstacle);
}

static bool show_profile(struct invocation *call, struct error *error)
{
    if (!invocation_open_output(call, call->output_path, error) || !check_output(call, error))
        return false;
    struct profile_detail detail = detail_for(call->form);
    struct profile *profile =
        invocation_profile(call, &call->operands, call->program, &detail, error);
    if (!profile)
        return false;
    struct buffer title = {0};
    provenance_add_title(&profile->provenance, &title);
    note_pruning(call, profile);
    bool done = (call->form != LCOV || check_coverage(profile, error)) &&
                ((settings.title = buffer_string(&title)) || error_no_memory(error)) &&
                exporters[call->form].from_profile(profile, &settings, &call->output, error);
    buffer_free(&title);
    profile_free(profile);
    return done && invocation_finish(call, error);
}

static bool run(struct invocation *call, struct error *error)
{
    size_t unit = METRIC_DEFAULT;
    if (unit_word && !options_choose("--unit", unit_word, metric_names, &unit, error))
        return false;
    settings.unit = unit;
    settings.sources = call->sources;
    settings.warner = &call->warner;
    if ((includes.count && !array_push(&includes, NULL)) ||
        (excludes.count && !array_push(&excludes, NULL)))
        return error_no_memory(error);
    settings.files = (struct file_patterns){includes.items, excludes.items};
    if (!choose_form(call, error) || !check_options(call, error) ||
        (call->form == LCOV && !require_lines(call, error)))
        return false;
    if (exporters[call->form].from_profile)
        return show_profile(call, error);
    return invocation_join_cluster(call, error) &&
           invocation_require_one_trace(call, "a timeline", "every other form", error) &&
           invocation_show(call, show_timeline, error);
}

const struct command export_command = {
    .name = "export",
    .summary = "a flame graph, a timeline or coverage, for another tool",
    .operands = "[ELF]... TRACE...",
    .description =
        "Writes a file for a viewer. Without -f, the name after -o tells the form:\n\n"
        "  .svg        svg        a flame graph that zooms and searches\n"
        "  .folded     folded     stacks for flamegraph.pl or speedscope\n"
        "  .pprof      pprof      a profile for go tool pprof\n"
        "  .callgrind  callgrind  a profile for KCachegrind\n"
        "  .pftrace    perfetto   a timeline for ui.perfetto.dev\n"
        "  .json       chrome     the same in Chrome's JSON\n"
        "  .vcd        vcd        function, line and task as signals for GTKWave\n"
        "  .info       lcov       coverage for genhtml\n\n"
        "All but timelines and vcd sum any number of traces, or pprof files made here.\n\n"
        "  tracegloss export fw.elf trace.log -o flame.svg --unit cycles\n"
        "  tracegloss export fw.elf --files-from nightly.txt -o coverage.info\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_MANY,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES,
    .run = run,
};
