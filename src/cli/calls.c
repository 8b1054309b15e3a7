#include "views/profile/calls.h"
#include "cli/command.h"
#include "cli/stack_options.h"

static uint64_t depth;
static bool lists_edges;

static const char *const forms[] = {
    [PROFILE_TEXT] = "text", [PROFILE_CSV] = "csv", [PROFILE_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"depth", 0, "N", "only the outermost N levels", .number = &depth},
    {"edges", 0, NULL, "who called whom, and how often", .flag = &lists_edges},
    STACK_OPTIONS,
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    if (!lists_edges)
        return calls_show(run, stack_options(), depth, call->form, &call->output, error);
    struct profile *profile = profile_of_run(run, stack_options(), 0, error);
    bool done = profile && edges_show(profile, call->form, &call->output, error);
    profile_free(profile);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    if (lists_edges && depth)
        return error_set(error, "--depth limits the tree, so it cannot go with --edges");
    return invocation_show(call, show, error);
}

const struct command calls_command = {
    .name = "calls",
    .summary = "the call tree, in order of time",
    .operands = "[ELF]... TRACE",
    .description = "Shows each call with its cost and the line that made it. Equal calls in a row\n"
                   "are folded into one line, with their costs added up.\n\n"
                   "  tracegloss calls fw.elf trace.log --depth 3\n"
                   "  tracegloss calls fw.elf trace.log --edges -f csv\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS,
    .run = run,
};
