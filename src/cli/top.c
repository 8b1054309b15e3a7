#include "views/profile/top.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/stack_options.h"

enum {
    DEFAULT_TEXT_ROWS = 25
};

#define NOT_GIVEN UINT64_MAX

static struct top_options settings = {.rows = NOT_GIVEN};
static const char *key_name;

static const char *const forms[] = {
    [PROFILE_TEXT] = "text", [PROFILE_CSV] = "csv", [PROFILE_JSON] = "json", NULL};

static const char *const keys[] = {
    [BY_FUNCTION] = "function", [BY_LINE] = "line",         [BY_ADDRESS] = "address",
    [BY_FILE] = "file",         [BY_MNEMONIC] = "mnemonic", NULL};

static const struct option_spec options[] = {
    {"by", 0, "WHAT", "function, line, address, file or mnemonic", .string = &key_name},
    {"rows", 'n', "ROWS", "how many to show (text: 25; 0 is all)", .number = &settings.rows},
    {"inline", 0, NULL, "inlined functions have rows of their own",
     .flag = &settings.ranking.splits_inlined},
    {"source", 0, "FUNCTION", "list FUNCTION with counts in the margin",
     .string = &settings.ranking.within},
    STACK_OPTIONS,
    {0},
};

static bool show_ranking(struct invocation *call, const struct profile *profile,
                         const struct ranking *ranking, struct error *error)
{
    const char *within = settings.ranking.within;
    if (within && ranking->rows.count == 0) {
        warner_send(&call->warner, "no function named '%s' ran", within);
        call->status = STATUS_NO;
    }
    bool lacks_names = profile->nameless.instructions > 0 || (profile->content & CONTENT_CALLS);
    if (!call->program && lacks_names && settings.ranking.by == BY_FUNCTION)
        warner_send(&call->warner, "functions have no names without the program's ELF file");
    if (within && settings.form == PROFILE_TEXT)
        return top_show_source(profile, ranking, &settings, &call->warner, &call->output, error);
    return top_show(profile, ranking, &settings, &call->output, error);
}

static bool can_rank(const struct invocation *call, const struct run *run, struct error *error)
{
    enum ranking_key by = settings.ranking.by;
    if (by == BY_FUNCTION)
        return true;
    bool has_samples = trace_facts(run->trace)->supplies & CONTENT_SAMPLES;
    return has_samples ||
           (run_require(run, CONTENT_INSTRUCTIONS, error) &&
            ((by != BY_LINE && by != BY_FILE) || invocation_require_program(call, error)));
}

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    struct ranking_options *ranking_options = &settings.ranking;
    bool needs_text = ranking_options->by == BY_MNEMONIC;
    if (!can_rank(call, run, error))
        return false;
    if (needs_text && call->program &&
        !(ranking_options->disassembly =
              disassembly_create(call->program, call->objdump, &call->warner, error)))
        return false;
    struct profile *profile =
        profile_of_run(run, stack_options(), needs_text ? CONTENT_ASSEMBLY : 0, error);
    struct ranking ranking = {0};
    bool done = profile && ranking_build(&ranking, profile, ranking_options, error) &&
                show_ranking(call, profile, &ranking, error);
    ranking_free(&ranking);
    profile_free(profile);
    disassembly_free(ranking_options->disassembly);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    size_t by = settings.ranking.within ? BY_LINE : BY_FUNCTION;
    if (key_name && !options_choose("--by", key_name, keys, &by, error))
        return false;
    if (settings.ranking.within && by != BY_LINE)
        return error_set(error, "--source lists lines, so it cannot go with --by %s", key_name);
    settings.ranking.by = by;
    settings.form = call->form;
    settings.sources = call->sources;
    if (settings.rows == NOT_GIVEN)
        settings.rows = settings.form == PROFILE_TEXT ? DEFAULT_TEXT_ROWS : 0;
    return invocation_show(call, show, error);
}

const struct command top_command = {
    .name = "top",
    .summary = "where the time went",
    .operands = "[ELF]... TRACE",
    .description =
        "Counts the instructions, cycles and calls of each function: its own (self), and\n"
        "with all that it called (total). Also reads call logs and lists of samples.\n\n"
        "  tracegloss top fw.elf trace.log\n"
        "  tracegloss top fw.elf trace.log --by line --inside fir_filter\n"
        "  tracegloss top fw.elf trace.log --source main\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_OBJDUMP,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES,
    .run = run,
};
