// Command-line options: the shared ones, parsing, and the help.
#pragma once

#include "cli/command.h"

// What the shared options were set to.
struct shared_options {
    const char *output, *form, *color, *trace_format, *objdump;
    bool quiet, help, strict, no_demangle, portable;
    uint64_t jobs, block_size;
    struct region_options region;
    struct strings debug_dirs, source_dirs, source_maps;
};

extern struct shared_options shared_options;

// Stores the shared options and the command's own, and leaves `optind` at the first operand.
bool options_parse(const struct command *command, int argc, char **argv, struct error *error);

void options_add_help(const struct command *command, struct buffer *buffer);

// The position of the word among the choices, which end with NULL.
bool options_choose(const char *option, const char *word, const char *const *choices,
                    size_t *choice, struct error *error);
