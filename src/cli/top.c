#include "views/profile/top.h"
#include "analysis/run/place.h"
#include "cli/options.h"
#include "cli/profiles.h"
#include "cli/two_builds.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_TEXT_ROWS = 25,
    LARGEST_PERCENTAGE = 1000000000,
};

#define NOT_GIVEN UINT64_MAX

static struct top_options settings = {.rows = NOT_GIVEN};
static const char *key_word, *unit_word, *threshold_word;
static struct strings base_files, base_elf_files;

static const char *const forms[] = {
    [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"by", 0, "WHAT", "function, line, address, file, mnemonic, image, hart or task",
     .string = &key_word, .choices = ranking_key_names},
    {"rows", 'n', "ROWS", "how many to show (text: 25; 0 is all)", .number = &settings.rows},
    {"inline", 0, NULL, "inlined functions have rows of their own",
     .flag = &settings.ranking.splits_inlined},
    {"source", 0, "FUNCTION", "list FUNCTION with counts in the margin",
     .string = &settings.ranking.within},
    {"base", 0, "FILE", "compare with this older trace or pprof file", .list = &base_files},
    {"base-elf", 0, "ELF", "its program, if that is another build", .list = &base_elf_files},
    {"threshold", 0, "PERCENT", "exit with 1 if the run or a function grew more",
     .string = &threshold_word},
    {"unit", 0, "WHAT", "compare instructions, cycles, time or calls", .string = &unit_word,
     .choices = metric_names},
    PROFILE_OPTIONS,
    {0},
};

static bool can_rank(const struct invocation *call, const struct profile *profile,
                     struct error *error)
{
    enum ranking_key by = settings.ranking.by;
    bool has_program = profile->code->program != NULL;
    if (by == BY_FUNCTION) {
        // A trace may bring its own names, though none for a boot ROM.
        bool lacks_names = profile->nameless.instructions > profile->total.instructions / 2;
        if (!has_program && (lacks_names || (profile->content & CONTENT_CALLS)))
            warner_send(&call->warner, "functions have no names without the program's ELF file");
        return true;
    }
    if (by == BY_TASK && (profile->content & CONTENT_SAMPLES))
        return error_set(error, "samples have no order, so they tell no tasks; try --by hart");
    if (by == BY_TASK || by == BY_HART)
        return !profile->provenance.has_unknown_part ||
               error_set(error, "a pprof file of version 1 has no %ss; export its traces again",
                         ranking_key_names[by]);
    if (by == BY_IMAGE)
        return has_program || error_set(error, "--by image needs the program's ELF file");
    if (profile->content & CONTENT_CALLS)
        return error_set(error, "a call log records no instructions, so it goes only by function, "
                                "image, hart or task");
    // A sample may come with its line.
    return has_program || (profile->content & CONTENT_SAMPLES) ||
           (by != BY_LINE && by != BY_FILE) ||
           error_set(error, "--by %s needs the program's ELF file", ranking_key_names[by]);
}

// free_ranked_run must follow, even on failure.
static bool rank(struct invocation *call, const struct strings *files, struct program *program,
                 struct ranked_run *run, struct error *error)
{
    struct ranking_options ranking = settings.ranking;
    bool needs_text = ranking.by == BY_MNEMONIC;
    struct profile_detail detail = {0};
    ranking_ask_for_detail(&ranking, &detail);
    run->profile = invocation_profile(call, files, program, &detail, error);
    if (!run->profile || !can_rank(call, run->profile, error))
        return false;
    if (needs_text && program &&
        !(ranking.disassembly =
              disassembly_create(run->profile->code->program, call->objdump, &call->warner, error)))
        return false;
    bool done = ranking_build(&run->ranking, run->profile, &ranking, error);
    disassembly_free(ranking.disassembly);
    return done;
}

static void free_ranked_run(struct ranked_run *run)
{
    ranking_free(&run->ranking);
    profile_free(run->profile);
}

static bool show_ranking(struct invocation *call, struct ranked_run *run, struct error *error)
{
    const char *within = settings.ranking.within;
    if (within && run->ranking.rows.count == 0) {
        struct error warning;
        error_format(&warning, "no function named '%s' ran", within);
        place_suggest_function(call->program, within, &warning);
        warner_send(&call->warner, "%s", warning.message);
        call->status = STATUS_NO;
    }
    if (within && settings.form == TABLE_TEXT)
        return top_show_source(run->profile, &run->ranking, &settings, &call->warner, &call->output,
                               error);
    return top_show(run->profile, &run->ranking, &settings, &call->output, error);
}

static bool show_run(struct invocation *call, struct error *error)
{
    if (base_elf_files.count > 0 || threshold_word || unit_word)
        return error_set(error, "--%s needs --base",
                         threshold_word ? "threshold"
                         : unit_word    ? "unit"
                                        : "base-elf");
    struct ranked_run run = {0};
    bool done = invocation_open_output(call, call->output_path, error) &&
                rank(call, &call->operands, call->program, &run, error) &&
                show_ranking(call, &run, error);
    free_ranked_run(&run);
    return done;
}

// "5", "2.5%" or ".5 %"
static bool parse_threshold(const char *word, uint64_t *threshold, struct error *error)
{
    char *end;
    double percentage = strtod(word, &end);
    struct text rest = text_trim(text_of(end));
    bool is_decimal = end > word && end <= word + strspn(word, " +.0123456789");
    if (!is_decimal || (rest.length > 0 && !text_is(rest, "%")) || percentage > LARGEST_PERCENTAGE)
        return error_set(error, "--threshold needs a percentage such as 5 or 2.5%%, not '%s'",
                         word);
    *threshold = (uint64_t)(2 * percentage * ONE_PERCENT + 1) / 2; // rounded
    return true;
}

static bool has_standard_input(const struct strings *files)
{
    for (size_t i = 0; i < files->count; i++) {
        if (strcmp(files->items[i], "-") == 0)
            return true;
    }
    return false;
}

static bool prepare_comparison(struct invocation *call, struct profile_comparison *comparison,
                               struct program **base_program, struct error *error)
{
    if (settings.ranking.within)
        return error_set(error, "--source cannot go with --base; try --by line --inside FUNCTION");
    if (call->operands.count == 0)
        return error_set(error, "--base is the old run; give the new one as an operand");
    if (base_elf_files.count > 0 && !call->program && !files_are_profiles(&call->operands))
        return error_set(error, "--base-elf is the old run's program; give the new run's too");
    warn_of_two_builds(call->program, BASE_ELF_ADVICE, &call->warner);
    if (has_standard_input(&base_files) && has_standard_input(&call->operands))
        return error_set(error, "only one of the runs can be standard input");
    size_t unit = METRIC_DEFAULT;
    if (unit_word && !options_choose("--unit", unit_word, metric_names, &unit, error))
        return false;
    *comparison = (struct profile_comparison){settings.ranking.by, unit, .threshold = NO_THRESHOLD};
    if (threshold_word && !parse_threshold(threshold_word, &comparison->threshold, error))
        return false;
    for (size_t i = 0; i < base_files.count; i++) {
        if (!invocation_add_input(call, base_files.items[i], error))
            return false;
    }
    for (size_t i = 0; i < base_elf_files.count; i++) {
        if (!invocation_add_elf(call, base_program, base_elf_files.items[i], error))
            return false;
    }
    return true;
}

static bool show_comparison(struct invocation *call, const struct ranked_run runs[SIDES],
                            struct profile_comparison *comparison, struct error *error)
{
    const struct provenance *old = &runs[OLD].profile->provenance;
    const struct provenance *new = &runs[NEW].profile->provenance;
    uint64_t old_traces = old->runs, new_traces = new->runs;
    if (old_traces != new_traces)
        warner_send(&call->warner, "the old run sums %" PRIu64 " trace%s, and the new one %" PRIu64,
                    old_traces, old_traces == 1 ? "" : "s", new_traces);
    if (!old->has_unknown_part && !new->has_unknown_part && !old->stack_hints != !new->stack_hints)
        warner_send(&call->warner, "only the %s run was read with %s",
                    old->stack_hints ? "old" : "new",
                    old->stack_hints ? old->stack_hints : new->stack_hints);
    if (!profiles_compare(comparison, runs, error))
        return false;
    if (*comparison->shortfall.message && settings.form == TABLE_CSV)
        warner_send(&call->warner, "the new run is cut short: %s", comparison->shortfall.message);
    settings.shortens_names = program_shortens_names(runs[NEW].profile->code->program);
    if (profile_comparison_fails(comparison))
        call->status = STATUS_NO;
    return top_show_comparison(comparison, &settings, &call->output, error);
}

static bool compare_runs(struct invocation *call, struct error *error)
{
    struct profile_comparison comparison = {0};
    struct program *base_program = NULL;
    struct ranked_run runs[SIDES] = {0};
    settings.ranking.joins_copies = true;
    // A pprof file knows its own build, which need not be the new one.
    bool borrows_program = base_elf_files.count == 0 && !files_are_profiles(&base_files);
    bool done = prepare_comparison(call, &comparison, &base_program, error) &&
                invocation_open_output(call, call->output_path, error) &&
                rank(call, &base_files, borrows_program ? call->program : base_program, &runs[OLD],
                     error) &&
                rank(call, &call->operands, call->program, &runs[NEW], error) &&
                show_comparison(call, runs, &comparison, error);
    profile_comparison_free(&comparison);
    free_ranked_run(&runs[OLD]);
    free_ranked_run(&runs[NEW]);
    program_free(base_program);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    size_t by = settings.ranking.within ? BY_LINE : BY_FUNCTION;
    if (key_word && !options_choose("--by", key_word, ranking_key_names, &by, error))
        return false;
    if (settings.ranking.within && by != BY_LINE)
        return error_set(error, "--source lists lines, so it cannot go with --by %s", key_word);
    settings.ranking.by = by;
    settings.form = call->form;
    settings.sources = call->sources;
    if (settings.rows == NOT_GIVEN && settings.form == TABLE_TEXT)
        settings.rows = DEFAULT_TEXT_ROWS;
    else if (settings.rows == 0)
        settings.rows = UINT64_MAX;
    return (base_files.count > 0 ? compare_runs : show_run)(call, error) &&
           invocation_finish(call, error);
}

const struct command top_command = {
    .name = "top",
    .summary = "where the time went",
    .operands = "[ELF]... TRACE...",
    .description =
        "Counts the instructions, cycles and calls of each function: its own (self), and\n"
        "with all that it called (total). Also reads call logs, lists of samples and the\n"
        "pprof files of export; several files are summed. With --base it shows what got\n"
        "slower or faster. The threshold overlooks growth below 1% of the old run, and\n"
        "fails a run that did not get as far as the old one.\n\n"
        "  tracegloss top fw.elf trace.log\n"
        "  tracegloss top fw.elf trace.log --by line --inside fir_filter\n"
        "  tracegloss top fw.elf trace.log --source main\n"
        "  tracegloss top --base old.log --base-elf old.elf new.log new.elf --threshold 5%\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_MANY | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_OBJDUMP,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES,
    .run = run,
};
