// The table of commands.
#pragma once

#include "cli/command.h"

// Ends with NULL. Those without a summary serve the build and the shells, and are never shown.
extern const struct command *const commands[];

// It has only a name and a summary: its words go unread to compat_run.
extern const struct command compat_command;

// NULL if there is none.
const struct command *command_named(const char *name);
