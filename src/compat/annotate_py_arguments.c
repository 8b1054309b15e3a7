// annotate.py's command line, as Python's argparse reads it.
#include "compat/annotate_py.h"
#include "compat/compat.h"
#include "console/console.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer, "Usage: annotate.py [OPTION]... ELF TRACE\n\n"
                       "Puts source lines into a Snitch trace, just as the script of this name "
                       "does.\n'tracegloss annotate' does so without its bugs.\n\n"
                       "  tracegloss compat annotate.py -q --keep-time -o t.s prog.elf t.txt\n\n"
                       "  -o, --output FILE     where to write; annotated.s by default\n"
                       "  -d, --diff            side by side, as a diff\n"
                       "  -s, --start N         leave out the first N lines\n"
                       "  -e, --end N           then take N + 1 lines; -1 takes all\n"
                       "      --keep-time       keep the time column\n"
                       "      --addr2line PATH  accepted, and not run\n"
                       "  -f, --format FORMAT   snitch, or cva6 for that core's trace\n"
                       "  -q, --quiet           no progress\n");
}

// Every value is optional, and may be the next word unless that looks like an option.
static const char *take_value(int argc, char **argv)
{
    if (optarg)
        return optarg[0] == '=' ? optarg + 1 : optarg;
    const char *next = optind < argc ? argv[optind] : NULL;
    if (!next || (next[0] == '-' && next[1] && !is_digit(next[1])))
        return NULL;
    optind++;
    return next;
}

static bool read_index(const char *value, int64_t *index, struct error *error)
{
    if (!value)
        return true;
    char *end;
    *index = strtoll(value, &end, 10);
    return (end > value && *end == '\0') || error_set(error, "'%s' is not a line number", value);
}

static bool read_format(const char *name, struct annotate_py_arguments *arguments,
                        struct error *error)
{
    arguments->is_cva6 = strcmp(name, "cva6") == 0;
    return arguments->is_cva6 || strcmp(name, "snitch") == 0 ||
           error_set(error, "--format is snitch or cva6, not '%s'", name);
}

static bool apply(int code, int argc, char **argv, struct annotate_py_arguments *arguments,
                  struct error *error)
{
    arguments->diff |= code == 'd';
    arguments->keep_time |= code == 'k';
    arguments->quiet |= code == 'q';
    arguments->help |= code == 'h';
    switch (code) {
    case 's':
        return read_index(take_value(argc, argv), &arguments->start, error);
    case 'e':
        return read_index(take_value(argc, argv), &arguments->end, error);
    case 'o':
        arguments->output = take_value(argc, argv);
        return arguments->output || error_set(error, "-o needs a file name");
    case 'a':
        take_value(argc, argv);
        return true;
    case 'f':
        return read_format(optarg + (optarg[0] == '='), arguments, error);
    case '?':
        return error_set(error, "'%s' is not an option of annotate.py", argv[optind - 1]);
    default:
        return true;
    }
}

static bool parse_arguments(int argc, char **argv, struct annotate_py_arguments *arguments,
                            struct error *error)
{
    static const struct option long_options[] = {
        {"output", optional_argument, NULL, 'o'}, {"addr2line", optional_argument, NULL, 'a'},
        {"start", optional_argument, NULL, 's'},  {"end", optional_argument, NULL, 'e'},
        {"format", required_argument, NULL, 'f'}, {"diff", no_argument, NULL, 'd'},
        {"keep-time", no_argument, NULL, 'k'},    {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "o::s::e::f:dqh", long_options, NULL)) != -1;) {
        if (!apply(code, argc, argv, arguments, error))
            return false;
    }
    if (argc - optind != 2)
        return arguments->help || error_set(error, "annotate.py takes an ELF file and a trace");
    arguments->elf = argv[optind];
    arguments->trace = argv[optind + 1];
    return true;
}

static int run(int argc, char **argv)
{
    struct annotate_py_arguments arguments = {.output = "annotated.s", .end = -1};
    struct error error;
    if (!parse_arguments(argc, argv, &arguments, &error))
        return console_fail(&error);
    if (arguments.help)
        return console_print(add_help);
    if (!annotate_py(&arguments, &error))
        return console_fail(&error);
    if (!arguments.quiet)
        fprintf(stderr, "annotated %s into %s\n", console_escape(arguments.trace).text,
                console_escape(arguments.output).text);
    return STATUS_DONE;
}

const struct old_tool annotate_py_tool = {
    .name = "annotate.py",
    .summary = "Snitch's trace annotator",
    .run = run,
};
