#include "views/crash/crash.h"
#include "cli/command.h"

#include <stdlib.h>

enum {
    FORM_TEXT,
    FORM_JSON,
    TEXT_EVENTS = 10,
    JSON_EVENTS = 1000,
};

static uint64_t limit = UINT64_MAX;

static const char *const forms[] = {[FORM_TEXT] = "text", [FORM_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"events", 'n', "N", "faults and resets to show (text: 10; 0 is all)", .number = &limit},
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    bool is_text = call->form == FORM_TEXT;
    if (limit == UINT64_MAX)
        limit = is_text ? TEXT_EVENTS : JSON_EVENTS;
    struct crashes crashes;
    bool done = crashes_find(run, limit ? limit : SIZE_MAX, &crashes, error) &&
                (is_text ? crash_show_text(&crashes, run, call->sources, &call->output, error)
                         : crash_show_json(&crashes, run, &call->output, error));
    free(crashes.events.items);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    return invocation_show(call, show, error);
}

const struct command crash_command = {
    .name = "crash",
    .summary = "why the run faulted, reset or ended",
    .operands = "[ELF]... TRACE",
    .description =
        "Shows each fault and reset, and the end of the run: the cause and address, the\n"
        "task, the backtrace and the last branches. If the trace has loads and stores, it\n"
        "also tells who last wrote the bad pointer or return address. Of many faults, the\n"
        "first and the last are shown.\n\n"
        "  tracegloss crash fw.tgt\n"
        "  tracegloss crash fw.elf trace.log -f json\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES,
    .serves = CONTENT_INSTRUCTIONS,
    .run = run,
};
