// Guards the files that an output must not replace. `-o run*.log`, with the output's name
// forgotten, names a file that is no input of the command, so the file itself is looked into.
#pragma once

#include "cli/command.h"

// Fails if the path holds a trace, a source file or a binary file, unless it is the command's own
// earlier output or --force was given. For any other file, or none, it succeeds.
bool overwrite_check(const struct invocation *call, const char *path, struct error *error);

// For a path that the command chose: fails for every file but its own earlier output.
bool overwrite_check_chosen(const struct invocation *call, const char *path, struct error *error);
