#include "compat/compat.h"

#include "console/console.h"

// Each is defined in its own file as NAME_tool.
// clang-format off
#define EACH_TOOL(apply) \
    apply(annotate_py) \
    apply(dump_trace_py) \
    apply(dump_trace) \
    apply(cyg_resolve_pl) \
    apply(extract_samples_pl) \
    apply(addr2line)
// clang-format on

#define DECLARE(name) extern const struct old_tool name##_tool;
#define LIST(name) &name##_tool,

EACH_TOOL(DECLARE)

static const struct old_tool *const tools[] = {EACH_TOOL(LIST)};

const struct old_tool *old_tool_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        if (strcmp(tools[i]->name, name) == 0)
            return tools[i];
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
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        buffer_printf(buffer, "  %-20s%s\n", tools[i]->name, tools[i]->summary);
}

int compat_run(int argc, char **argv)
{
    if (argc > 0 && (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0))
        return console_print(add_help);
    const struct old_tool *tool = argc > 0 ? old_tool_named(argv[0]) : NULL;
    if (tool)
        return tool->run(argc, argv);
    struct error error;
    error_format(&error, "compat needs the name of a tool; 'tracegloss compat --help' lists them");
    return console_fail(&error);
}
