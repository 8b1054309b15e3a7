#include "cli/options.h"

#include "base/pipeline.h"
#include "base/suggestion.h"

#include <getopt.h>
#include <sys/param.h>

enum {
    FIRST_LONG_CODE = 256, // getopt's code for option n without a letter is this plus n
};

struct shared_options shared_options;

const char *const options_color_words[] = {"auto", "always", "never", NULL};

static const struct option_spec form_options[] = {
    {"form", 'f', "FORM", "the form of the output", .string = &shared_options.form},
    {0},
};

static const struct option_spec region_options[] = {
    {"from", 0, "WHERE", "start at the first arrival at WHERE",
     .string = &shared_options.region.from},
    {"to", 0, "WHERE", "stop before the next arrival at WHERE",
     .string = &shared_options.region.to},
    {"repeat", 0, NULL, "take every such region, not only the first",
     .flag = &shared_options.region.repeat},
    {"inside", 0, "FUNCTION", "only while FUNCTION is on the stack",
     .string = &shared_options.region.inside},
    {"task", 0, "NAME", "only this task, without trap handlers",
     .string = &shared_options.region.task},
    {"section", 0, "N", "only this section, as 'sections' numbers them",
     .string = &shared_options.region.section},
    {"marker", 0, "WHERE", "what starts a section; a read of mcycle by default",
     .string = &shared_options.region.marker},
    {"hart", 0, "N", "only this hart or thread", .string = &shared_options.region.hart},
    {0},
};

static const struct option_spec stack_options[] = {
    {"nest-traps", 0, NULL, "count handlers in the functions that they interrupt",
     .flag = &shared_options.stacks.nests_traps},
    {"drop-tail-callers", 0, NULL, "a tail call replaces its caller, as in a debugger",
     .flag = &shared_options.stacks.drops_tail_callers},
    {"trap-vector", 0, "WHERE", "a function or 0xPC where traps enter",
     .list = &shared_options.trap_vectors},
    {"task-variable", 0, "NAME", "the variable that names the running task",
     .string = &shared_options.stacks.task_variable},
    {0},
};

static const struct option_spec source_options[] = {
    {"source-dir", 0, "DIR", "look for source files in DIR first",
     .list = &shared_options.source_dirs},
    {"map-source", 0, "OLD=NEW", "sources that were under OLD are under NEW",
     .list = &shared_options.source_maps},
    {0},
};

static const struct option_spec objdump_options[] = {
    {"objdump", 0, "PATH", "disassemble with this objdump", .string = &shared_options.objdump},
    {0},
};

static const struct option_spec elf_options[] = {
    {"debug-dir", 0, "DIR", "look for separate debug files in DIR",
     .list = &shared_options.debug_dirs},
    {"no-demangle", 0, NULL, "keep C++ and Rust names as they are",
     .flag = &shared_options.no_demangle},
    {0},
};

static const struct option_spec image_options[] = {
    {"sysroot", 0, "DIR", "look for the traced system's libraries under DIR",
     .string = &shared_options.sysroot},
    {"no-libraries", 0, NULL, "open only the ELF files that are given",
     .flag = &shared_options.no_libraries},
    {"full-names", 0, NULL, "show template arguments and parameters in text and pages",
     .flag = &shared_options.full_names},
    {0},
};

static const struct option_spec trace_options[] = {
    {"trace-format", 0, "NAME", "do not detect the trace's format",
     .string = &shared_options.trace_format},
    {"trace-option", 0, "KEY=VALUE", "a setting of the format; 'info' lists the keys",
     .list = &shared_options.trace_settings},
    {"strict", 0, NULL, "a skipped line or a cut file is an error", .flag = &shared_options.strict},
    {"jobs", 'j', "N", "use N threads", .number = &shared_options.jobs},
    // For the tests, which show that neither changes a result.
    {"debug-block-size", 0, "BYTES", NULL, .number = &shared_options.block_size},
    {"debug-portable", 0, NULL, NULL, .flag = &shared_options.portable},
    {0},
};

static const struct option_spec common_options[] = {
    {"output", 'o', "FILE", "write to FILE, not to standard output",
     .string = &shared_options.output},
    {"force", 0, NULL, "let -o replace any file; use an ELF file that does not fit",
     .flag = &shared_options.force},
    {"color", 0, "WHEN", "auto, always or never", .string = &shared_options.color,
     .choices = options_color_words},
    {"quiet", 'q', NULL, "no progress and no warnings", .flag = &shared_options.quiet},
    {"help", 'h', NULL, "show this help", .flag = &shared_options.help},
    {0},
};

static void add_group(struct option_list *list, const struct option_spec *group)
{
    for (const struct option_spec *spec = group; spec && spec->name; spec++)
        list->specs[list->count++] = spec;
}

struct option_list options_of(const struct command *command)
{
    const struct option_spec *shared[] = {
        command->takes & TAKES_REGION ? region_options : NULL,
        command->takes & (TAKES_REGION | TAKES_STACKS) ? stack_options : NULL,
        command->takes & TAKES_SOURCES ? source_options : NULL,
        command->takes & TAKES_OBJDUMP ? objdump_options : NULL,
        command->takes & TAKES_ELF ? elf_options : NULL,
        (command->takes & TAKES_ELF) && (command->takes & TAKES_TRACE) ? image_options : NULL,
        command->takes & TAKES_TRACE ? trace_options : NULL,
        common_options,
    };
    struct option_list list = {0};
    add_group(&list, command->options);
    add_group(&list, command->forms ? form_options : NULL);
    list.own_count = list.count;
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        add_group(&list, shared[i]);
    return list;
}

static int code_of(const struct option_list *list, size_t index)
{
    return list->specs[index]->letter ? list->specs[index]->letter : FIRST_LONG_CODE + (int)index;
}

static const struct option_spec *spec_with_code(const struct option_list *list, int code)
{
    for (size_t i = 0; i < list->count; i++) {
        if (code_of(list, i) == code)
            return list->specs[i];
    }
    return NULL;
}

static bool store(const struct option_spec *spec, const char *value, struct error *error)
{
    if (spec->flag) {
        *spec->flag = true;
    } else if (spec->string) {
        *spec->string = value;
    } else if (spec->list) {
        return array_push(spec->list, value) || error_no_memory(error);
    } else {
        struct text digits = text_of(value);
        if (!text_take_number(&digits, spec->number) || digits.length > 0)
            return error_set(error, "--%s takes a whole number, not '%s'", spec->name, value);
    }
    return true;
}

// The word is "--NAME" or "--NAME=VALUE". NAME is unknown, or the beginning of several options.
static bool refuse_long(const struct command *command, const struct option_list *list,
                        const char *word, struct error *error)
{
    struct text name = {word + 2, strcspn(word + 2, "=")};
    struct suggestion suggestion = {name};
    const char *begun = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const char *known = list->specs[i]->name;
        if (!list->specs[i]->help)
            continue;
        suggestion_consider(&suggestion, text_of(known));
        if (name.length == 0 || strncmp(known, name.start, name.length) != 0)
            continue;
        if (begun)
            return error_set(error, "'--%.*s' begins several options, such as --%s and --%s",
                             TEXT_ARGUMENTS(name), begun, known);
        begun = known;
    }
    error_format(error, "'--%.*s' is not an option of %s", TEXT_ARGUMENTS(name), command->name);
    if (suggestion.best.length > 0)
        return error_set(error, "%s; did you mean '--%s'?", error->message, suggestion.best.start);
    return error_set(error, "%s; see 'tracegloss %s -h'", error->message, command->name);
}

static bool refuse(const struct command *command, const struct option_list *list, const char *word,
                   struct error *error)
{
    const struct option_spec *spec = spec_with_code(list, optopt);
    if (spec)
        return error_set(error, spec->argument ? "--%s needs a value" : "--%s takes no value",
                         spec->name);
    if (!optopt)
        return refuse_long(command, list, word, error);
    return error_set(error, "'-%c' is not an option of %s; see 'tracegloss %s -h'", optopt,
                     command->name, command->name);
}

bool options_parse(const struct command *command, int argc, char **argv, struct error *error)
{
    struct option_list list = options_of(command);
    struct option long_options[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 2] = {0};
    char *next_letter = letters;
    if (command->takes & TAKES_COMMAND)
        *next_letter++ = '+';
    for (size_t i = 0; i < list.count; i++) {
        const struct option_spec *spec = list.specs[i];
        int has_argument = spec->argument ? required_argument : no_argument;
        long_options[i] = (struct option){spec->name, has_argument, NULL, code_of(&list, i)};
        if (spec->letter)
            *next_letter++ = spec->letter;
        if (spec->letter && spec->argument)
            *next_letter++ = ':';
    }
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        const struct option_spec *spec = spec_with_code(&list, code);
        if (!spec)
            return refuse(command, &list, argv[optind - 1], error);
        if (!store(spec, optarg, error))
            return false;
    }
    // Before it is shared out among files, each of which could otherwise get as many.
    shared_options.jobs = MIN(shared_options.jobs, PIPELINE_MAX_WORKERS);
    return true;
}

static void add_choices(struct buffer *buffer, const char *const *choices)
{
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(buffer, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
}

void options_add_purpose(const struct command *command, const struct option_spec *spec,
                         struct buffer *buffer)
{
    if (spec == form_options)
        add_choices(buffer, command->forms);
    else
        buffer_add(buffer, spec->help);
}

void options_each_choice(const struct command *command, const struct option_spec *spec,
                         void (*visit)(struct buffer *buffer, const char *word, const char *help),
                         struct buffer *buffer)
{
    if (spec->string == &shared_options.trace_format) {
        for (const struct format *const *format = formats; *format; format++)
            visit(buffer, (*format)->name, (*format)->summary);
    }
    const char *const *choices = spec == form_options ? command->forms : spec->choices;
    for (size_t i = 0; choices && choices[i]; i++)
        visit(buffer, choices[i], NULL);
}

bool options_choose(const char *option, const char *word, const char *const *choices,
                    size_t *choice, struct error *error)
{
    struct suggestion suggestion = {text_of(word)};
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (text_is_ignoring_case(text_of(word), choices[*choice]))
            return true;
        suggestion_consider(&suggestion, text_of(choices[*choice]));
    }
    struct buffer listed = {0};
    add_choices(&listed, choices);
    error_format(error, "%s takes %.*s, not '%s'", option, TEXT_ARGUMENTS(buffer_text(&listed)),
                 word);
    suggestion_append(&suggestion, error);
    buffer_free(&listed);
    return false;
}
