#include "views/symbolize.h"
#include "cli/command.h"

#include <unistd.h>

enum form {
    FORM_TEXT,
    FORM_JSON
};

static const char *const forms[] = {"text", "json", NULL};

static bool run(struct invocation *call, struct error *error)
{
    // Saying why the first operand is no ELF file helps more than saying that one is missing.
    const char *first = call->operands.items[0];
    if (!call->program && first && strncasecmp(first, "0x", 2) != 0 && access(first, R_OK) != 0)
        return error_system(error, first);
    if (!invocation_require_program(call, error) ||
        !invocation_open_output(call, call->output_path, error))
        return false;
    struct symbolize_request request = {
        .program = call->program,
        .words = call->operands.items,
        .as_json = call->form == FORM_JSON,
        .warner = call->warner,
    };
    bool found_any;
    if (!symbolize(&request, &call->output, &found_any, error))
        return false;
    call->status = found_any ? STATUS_DONE : STATUS_NO;
    return true;
}

const struct command symbolize_command = {
    .name = "symbolize",
    .summary = "what these addresses are",
    .operands = "ELF... [ADDRESS]...",
    .description =
        "Prints the function, source line and inlined callers of each hex address, or the\n"
        "variable and field that hold it. Without addresses, reads them from standard\n"
        "input. The exit status is 1 if none of them is in the program.\n\n"
        "  tracegloss symbolize prog.elf 0x80000124 0x80010024\n"
        "  tracegloss symbolize prog.elf libm.so@0x7f3a00000000 -f json < addresses\n",
    .forms = forms,
    .takes = TAKES_ELF | TAKES_WORDS,
    .run = run,
};
