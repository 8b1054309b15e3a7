// Prints the sections of the manual page that come from the tables, in roff. The build puts them
// into share/tracegloss.1.in.
#include "cli/options.h"
#include "cli/table.h"
#include "compat/compat.h"

static void add_escaped(struct buffer *page, struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        switch (text.start[i]) {
        case '\\':
            buffer_add(page, "\\e");
            break;
        case '-':
            buffer_add(page, "\\-");
            break;
        case '\'':
            buffer_add(page, "\\(aq");
            break;
        default:
            buffer_add_char(page, text.start[i]);
        }
    }
}

static void add_line(struct buffer *page, struct text line)
{
    buffer_add(page, text_starts_with(line, ".") ? "\\&" : "");
    add_escaped(page, line);
    buffer_add_char(page, '\n');
}

static void add_bold(struct buffer *page, const char *prefix, const char *word)
{
    buffer_printf(page, "\\fB%s", prefix);
    add_escaped(page, text_of(word));
    buffer_add(page, "\\fR");
}

static void add_entry(struct buffer *page, const char *word, const char *meaning)
{
    buffer_add(page, ".TP 20n\n");
    add_bold(page, "", word);
    buffer_add_char(page, '\n');
    add_line(page, text_of(meaning));
}

// Indented lines, which are examples and tables, keep their layout.
static void add_description(struct buffer *page, struct text rest)
{
    bool is_verbatim = false, is_paragraph_start = true;
    for (struct text line; text_take_line(&rest, &line); is_paragraph_start = line.length == 0) {
        bool is_indented = text_starts_with(line, "  ");
        buffer_add(page, is_verbatim && !is_indented ? ".EE\n" : "");
        buffer_add(page, is_paragraph_start ? ".PP\n" : "");
        buffer_add(page, is_indented && !is_verbatim ? ".EX\n" : "");
        is_verbatim = is_indented;
        if (line.length > 0)
            add_line(page, line);
    }
    buffer_add(page, is_verbatim ? ".EE\n" : "");
}

static void add_options(struct buffer *page, const struct command *command,
                        const struct option_list *list, size_t count)
{
    struct buffer purpose = {0};
    for (size_t i = 0; i < count; i++) {
        const struct option_spec *spec = list->specs[i];
        if (!spec->help)
            continue;
        buffer_add(page, ".TP\n");
        if (spec->letter)
            buffer_printf(page, "\\fB\\-%c\\fR, ", spec->letter);
        add_bold(page, "\\-\\-", spec->name);
        if (spec->argument)
            buffer_printf(page, " \\fI%s\\fR", spec->argument);
        buffer_add_char(page, '\n');
        purpose.length = 0;
        options_add_purpose(command, spec, &purpose);
        add_line(page, buffer_text(&purpose));
    }
    page->failed |= purpose.failed;
    buffer_free(&purpose);
}

static void add_command(struct buffer *page, const struct command *command)
{
    buffer_printf(page, ".SS %s\n\\fBtracegloss %s\\fR [OPTION]... ", command->name, command->name);
    add_line(page, text_of(command->operands));
    add_description(page, text_of(command->description));
    struct option_list list = options_of(command);
    add_options(page, command, &list, list.own_count);
    const char *separator = ".PP\nShared options:\n";
    for (size_t i = list.own_count; i < list.count; i++) {
        if (!list.specs[i]->help)
            continue;
        buffer_add(page, separator);
        add_bold(page, "\\-\\-", list.specs[i]->name);
        separator = ",\n";
    }
    buffer_add(page, ".\n");
}

static bool run(struct invocation *call, struct error *error)
{
    if (!invocation_open_output(call, call->output_path, error))
        return false;
    struct buffer *page = &call->output.buffer;
    buffer_add(page, ".SH COMMANDS\n");
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->description)
            add_command(page, *command);
    }
    buffer_add(page, ".SS compat\n\\fBtracegloss compat\\fR NAME [ARG]...\n.PP\n"
                     "Takes the arguments and gives the output of an older tool.\n");
    for (const struct old_tool *const *tool = old_tools; *tool; tool++)
        add_entry(page, (*tool)->name, (*tool)->summary);

    buffer_add(page, ".SH SHARED OPTIONS\n");
    struct command takes_all = {.takes = ~0U};
    struct option_list shared = options_of(&takes_all);
    add_options(page, &takes_all, &shared, shared.count);

    buffer_add(page, ".SH TRACE FORMATS\n");
    for (const struct format *const *format = formats; *format; format++)
        add_entry(page, (*format)->name, (*format)->summary);
    return true;
}

const struct command manual_command = {.name = "__manual", .run = run};
