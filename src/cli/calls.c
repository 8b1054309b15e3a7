#include "views/profile/calls.h"
#include "cli/profiles.h"

static uint64_t depth;
static bool lists_edges;

static const char *const forms[] = {
    [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"depth", 0, "N", "only the outermost N levels", .number = &depth},
    {"edges", 0, NULL, "who called whom, and how often", .flag = &lists_edges},
    PROFILE_OPTIONS,
    {0},
};

static bool show_tree(struct invocation *call, struct run *run, struct error *error)
{
    return calls_show(run, depth, call->form, &call->output, error);
}

static bool show_edges(struct invocation *call, struct error *error)
{
    if (!invocation_open_output(call, call->output_path, error))
        return false;
    struct profile *profile = invocation_profile(call, &call->operands, call->program, 0, error);
    bool done = profile && edges_show(profile, call->form, &call->output, error);
    profile_free(profile);
    return done && invocation_finish(call, error);
}

static bool run(struct invocation *call, struct error *error)
{
    if (lists_edges && depth)
        return error_set(error, "--depth limits the tree, so it cannot go with --edges");
    if (lists_edges)
        return show_edges(call, error);
    return invocation_require_one_trace(call, "the call tree", "--edges", error) &&
           invocation_show(call, show_tree, error);
}

const struct command calls_command = {
    .name = "calls",
    .summary = "the call tree, in order of time",
    .operands = "[ELF]... TRACE...",
    .description = "Shows each call with its cost and the line that made it. Equal calls in a row\n"
                   "are folded into one line, with their costs added up. --edges sums any\n"
                   "number of traces and exported pprof files.\n\n"
                   "  tracegloss calls fw.elf trace.log --depth 3\n"
                   "  tracegloss calls fw.elf logs/*.log --edges -f csv\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_MANY,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS,
    .run = run,
};
