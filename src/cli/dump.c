#include "views/dump/dump.h"
#include "cli/command.h"

static const char *const forms[] = {
    [DUMP_TEXT] = "text", [DUMP_JSONL] = "jsonl", [DUMP_CSV] = "csv", NULL};

static const char *port;

static const struct option_spec options[] = {
    {"port", 0, "N", "only the bytes written to this ITM port, as they are", .string = &port},
    {0},
};

static bool show_port(struct invocation *call, struct run *run, struct error *error)
{
    struct text digits = text_of(port);
    uint64_t number;
    if (!text_take_number(&digits, &number) || digits.length > 0)
        return error_set(error, "--port takes a whole number, not '%s'", port);
    if (call->form != DUMP_TEXT)
        return error_set(error, "--port prints the bytes as they are, so it takes no -f");
    return dump_port(run, number, &call->output, error);
}

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    struct disassembly *disassembly = NULL;
    if (call->program &&
        !(disassembly = disassembly_create(call->program, call->objdump, &call->warner, error)))
        return false;
    bool done = dump_run(run, disassembly, (enum dump_form)call->form, &call->output, error);
    disassembly_free(disassembly);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    call->trace_options.is_live = true;
    if (port)
        call->trace_options.serves = CONTENT_MESSAGES;
    return invocation_show(call, port ? show_port : show, error);
}

const struct command dump_command = {
    .name = "dump",
    .summary = "every event, decoded",
    .operands = "[ELF]... TRACE",
    .description =
        "Prints each instruction, register, memory access, trap, call and sample of a\n"
        "trace on a line of its own, in the same layout for every format. With an ELF\n"
        "file it names function, line and variable. The manual's events.md has the schema\n"
        "of jsonl and csv.\n"
        "\n"
        "  tracegloss dump prog.elf trace.log --from main | less\n"
        "  tracegloss dump -f csv -o events.csv prog.elf trace.log\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_OBJDUMP,
    .streams = true,
    .run = run,
};
