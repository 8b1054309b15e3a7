#include "views/mem/mem.h"
#include "cli/command.h"

static struct mem_history history;
static const char *place;

static const char *const forms[] = {
    [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"at", 0, "WHAT", "each access to a variable, field or address", .string = &place},
    {"last", 0, NULL, "only the last store there", .flag = &history.wants_last_store},
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    if (!place)
        return mem_show_table(run, call->form, &call->output, error);
    history.form = call->form;
    history.sources = call->sources;
    uint64_t count;
    // Not before the run is open: that places a position-independent program.
    if (!history_parse_range(place, call->program, &history.range, error) ||
        !mem_show_history(run, &history, &call->output, &count, error))
        return false;
    if (count == 0) {
        warner_send(&call->warner, "no %s %s was found",
                    history.wants_last_store ? "store to" : "access to", place);
        call->status = STATUS_NO;
    }
    return true;
}

static bool run(struct invocation *call, struct error *error)
{
    if (history.wants_last_store && !place)
        return error_set(error, "--last needs --at, to say the last store to what");
    return invocation_show(call, show, error);
}

const struct command mem_command = {
    .name = "mem",
    .summary = "who read and wrote what",
    .operands = "[ELF]... TRACE",
    .description = "Counts the loads and stores of each variable and struct field, and finds the\n"
                   "peak depth of each stack. With --at it lists the accesses to one place, each\n"
                   "with its value, source line and call stack. WHAT is VARIABLE, VARIABLE.FIELD,\n"
                   "0xADDRESS, 0xADDRESS+SIZE or 0xFIRST..0xLAST.\n\n"
                   "  tracegloss mem prog.elf trace.log\n"
                   "  tracegloss mem prog.elf trace.log --at g_stats.count --last --to panic\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES,
    .serves = CONTENT_MEMORY,
    .run = run,
};
