#include "compat/compat.h"

#include "base/suggestion.h"
#include "console/console.h"

// Each is defined in its own file as NAME_tool.
// clang-format off
#define EACH_TOOL(apply) \
    apply(annotate_py) \
    apply(gen_trace_py) \
    apply(dump_trace_py) \
    apply(dump_trace) \
    apply(cyg_resolve_pl) \
    apply(extract_samples_pl) \
    apply(addr2line)
// clang-format on

#define DECLARE(name) extern const struct old_tool name##_tool;
#define LIST(name) &name##_tool,

EACH_TOOL(DECLARE)

const struct old_tool *const old_tools[] = {EACH_TOOL(LIST) NULL};

const struct old_tool *old_tool_named(const char *name)
{
    for (const struct old_tool *const *tool = old_tools; *tool; tool++) {
        if (strcmp((*tool)->name, name) == 0)
            return *tool;
    }
    return NULL;
}

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer, "Usage: tracegloss compat NAME [ARG]...\n\n"
                       "Takes the arguments and gives the output of an older tool, oddities "
                       "included.\nA link to tracegloss with the tool's name does the same.\n\n"
                       "  tracegloss compat annotate.py -q --keep-time -o t.s prog.elf t.txt\n\n"
                       "Names:\n");
    for (const struct old_tool *const *tool = old_tools; *tool; tool++)
        buffer_printf(buffer, "  %-20s%s\n", (*tool)->name, (*tool)->summary);
}

static int refuse(const char *name)
{
    struct error error;
    struct suggestion suggestion = {text_of(name ? name : "")};
    for (const struct old_tool *const *tool = old_tools; name && *tool; tool++)
        suggestion_consider(&suggestion, text_of((*tool)->name));
    if (name)
        error_format(&error, "'%s' is not an older tool", name);
    else
        error_format(&error, "compat needs the name of a tool");
    if (!suggestion_append(&suggestion, &error))
        error_format(&error, "%s; 'tracegloss compat --help' lists them", error.message);
    return console_fail(&error);
}

int compat_run(int argc, char **argv)
{
    if (argc == 0)
        return refuse(NULL);
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
        return console_print(add_help);
    const struct old_tool *tool = old_tool_named(argv[0]);
    return tool ? tool->run(argc, argv) : refuse(argv[0]);
}
