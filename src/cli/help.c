#include "cli/help.h"

#include "cli/options.h"
#include "cli/table.h"

enum {
    PURPOSE_COLUMN = 28,
    FORMATS_IN_ROW = 5,
};

// There are too many for a line each. The man page has their summaries.
static void add_format_names(struct buffer *buffer)
{
    for (size_t i = 0; formats[i]; i++) {
        bool ends_row = i % FORMATS_IN_ROW == FORMATS_IN_ROW - 1 || !formats[i + 1];
        buffer_printf(buffer, "  %-*s%s", ends_row ? 0 : 13, formats[i]->name,
                      ends_row ? "\n" : "");
    }
}

void help_add_overview(struct buffer *buffer)
{
    buffer_add(buffer,
               "Usage: tracegloss COMMAND [OPTION]... FILE...\n\n"
               "Turns an execution trace into answers about source code. ELF files may stand\n"
               "anywhere among the files; the others are traces, plain or compressed, and '-' is\n"
               "standard input. 'tracegloss COMMAND --help' tells more.\n\n"
               "  qemu-system-arm ... -kernel fw.elf -d in_asm,exec,nochain -D trace.log\n"
               "  tracegloss top fw.elf trace.log\n"
               "  tracegloss annotate fw.elf trace.log | less\n\n"
               "Commands:\n");
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->summary)
            buffer_printf(buffer, "  %-14s%s\n", (*command)->name, (*command)->summary);
    }
    buffer_add(buffer, "\nTrace formats:\n");
    add_format_names(buffer);
    buffer_add(buffer,
               "\nThe manual is in docs/ of the source, and installed in share/doc/tracegloss.\n");
}

static void add_option(const struct command *command, const struct option_spec *spec,
                       struct buffer *buffer)
{
    size_t start = buffer->length;
    if (spec->letter)
        buffer_printf(buffer, "  -%c, --%s", spec->letter, spec->name);
    else
        buffer_printf(buffer, "      --%s", spec->name);
    if (spec->argument)
        buffer_printf(buffer, " %s", spec->argument);
    size_t used = buffer->length - start;
    if (used >= PURPOSE_COLUMN) {
        buffer_add_char(buffer, '\n');
        used = 0;
    }
    buffer_add_repeated(buffer, ' ', PURPOSE_COLUMN - used);
    options_add_purpose(command, spec, buffer);
    buffer_add_char(buffer, '\n');
}

void help_add_command(const struct command *command, struct buffer *buffer)
{
    buffer_printf(buffer, "Usage: tracegloss %s [OPTION]... %s\n\n%s\nOptions:\n", command->name,
                  command->operands, command->description);
    struct option_list list = options_of(command);
    for (size_t i = 0; i < list.count; i++) {
        if (list.specs[i]->help)
            add_option(command, list.specs[i], buffer);
    }
    if (command->takes & TAKES_REGION)
        buffer_add(
            buffer,
            "\nWHERE is FUNCTION, return:FUNCTION, FILE:LINE, 0xPC, insn:N, cycle:N, time:N\n"
            "or opcode:0xWORD.\n");
}
