#include "cli/table.h"

// Each is NAME_command, and all but compat have a file of their own.
// clang-format off
#define EACH_COMMAND(apply) \
    apply(run) \
    apply(annotate) \
    apply(dump) \
    apply(info) \
    apply(top) \
    apply(calls) \
    apply(sections) \
    apply(times) \
    apply(crash) \
    apply(export) \
    apply(report) \
    apply(diff) \
    apply(mem) \
    apply(replay) \
    apply(faults) \
    apply(jit) \
    apply(symbolize) \
    apply(record) \
    apply(compat) \
    apply(check_output) \
    apply(completion) \
    apply(manual)
// clang-format on

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(LIST) NULL};

const struct command compat_command = {.name = "compat", .summary = "behave as an older tool"};

const struct command *command_named(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}
