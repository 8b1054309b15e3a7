// What --help prints.
#pragma once

#include "cli/command.h"

void help_add_overview(struct buffer *buffer);
void help_add_command(const struct command *command, struct buffer *buffer);
