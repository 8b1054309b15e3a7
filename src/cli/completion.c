// Answers the completion scripts in share/, so that they know no command or option themselves.
//
//     tracegloss __complete -- WORD...
//
// takes the words after the program's name, up to the one being typed, with "--option=value" as two
// words. It prints each word that may stand there on a line, with what it means after a colon. The
// exit status is 1 where the name of a file belongs instead.
#include "cli/options.h"
#include "cli/table.h"
#include "compat/compat.h"

static void offer(struct buffer *out, const char *word, const char *meaning)
{
    buffer_printf(out, "%s%s%s\n", word, meaning ? ":" : "", meaning ? meaning : "");
}

static void offer_commands(struct buffer *out)
{
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->summary)
            offer(out, (*command)->name, (*command)->summary);
    }
}

static void offer_old_tools(struct buffer *out)
{
    for (const struct old_tool *const *tool = old_tools; *tool; tool++)
        offer(out, (*tool)->name, (*tool)->summary);
}

static void offer_options(struct buffer *out, const struct command *command,
                          const struct option_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!list->specs[i]->help)
            continue;
        buffer_printf(out, "--%s:", list->specs[i]->name);
        options_add_purpose(command, list->specs[i], out);
        buffer_add_char(out, '\n');
    }
}

// The option that this word is, if a value must follow it; else NULL.
static const struct option_spec *option_with_value(const struct option_list *list, const char *word)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct option_spec *spec = list->specs[i];
        struct text name = text_of(word);
        bool is_it = text_take(&name, "--") ? text_is(name, spec->name)
                                            : text_take(&name, "-") && name.length == 1 &&
                                                  name.start[0] == spec->letter;
        if (is_it && spec->argument)
            return spec;
    }
    return NULL;
}

static bool takes_file(const struct option_spec *spec)
{
    struct text kind = text_of(spec->argument);
    return text_is(kind, "FILE") || text_is(kind, "DIR") || text_is(kind, "PATH") ||
           text_is(kind, "ELF");
}

// `words` follow the command's name. Here and below, false asks for the name of a file.
static bool offer_arguments(struct buffer *out, const struct command *command,
                            const char *const *words, size_t count)
{
    struct option_list list = options_of(command);
    const struct option_spec *awaiting = NULL;
    for (size_t i = 0; i + 1 < count; i++) {
        bool is_operand = !awaiting && words[i][0] != '-';
        if (strcmp(words[i], "--") == 0 || (is_operand && (command->takes & TAKES_COMMAND)))
            return false;
        awaiting = awaiting ? NULL : option_with_value(&list, words[i]);
    }
    if (awaiting) {
        options_each_choice(command, awaiting, offer, out);
        return !takes_file(awaiting);
    }
    if (words[count - 1][0] != '-')
        return false;
    offer_options(out, command, &list);
    return true;
}

static bool offer_words(struct buffer *out, const char *const *words, size_t count)
{
    const struct command *command = count > 1 ? command_named(words[0]) : NULL;
    if (count == 1 && words[0][0] == '-') {
        offer(out, "--help", "list the commands and trace formats");
        offer(out, "--version", "show the version");
    } else if (count == 1 || (count == 2 && strcmp(words[0], "help") == 0)) {
        offer_commands(out);
    } else if (command == &compat_command && count == 2) {
        offer_old_tools(out);
    } else {
        return command && command->description &&
               offer_arguments(out, command, words + 1, count - 1);
    }
    return true;
}

static bool run(struct invocation *call, struct error *error)
{
    if (!invocation_open_output(call, NULL, error))
        return false;
    if (!offer_words(&call->output.buffer, call->operands.items, call->operands.count))
        call->status = STATUS_NO;
    return true;
}

const struct command completion_command = {
    .name = "__complete",
    .takes = TAKES_COMMAND,
    .run = run,
};
