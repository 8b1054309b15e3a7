// A list of file names, one on each line, as people and programs save it.
#pragma once

#include "base/arena.h"
#include "cli/command.h"

// Adds the names, which live in `storage`. The path may be "-".
bool file_list_read(const char *path, struct strings *names, struct arena *storage,
                    struct error *error);
