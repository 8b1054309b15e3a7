// The tools that tracegloss replaces, with their command lines and their oddities.
#pragma once

struct old_tool {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv); // as main
};

// Ends with NULL.
extern const struct old_tool *const old_tools[];

// NULL if there is none.
const struct old_tool *old_tool_named(const char *name);

// `tracegloss compat NAME ARG...`, from NAME on.
int compat_run(int argc, char **argv);
