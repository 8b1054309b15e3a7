// Command-line options: the shared ones, and parsing.
#pragma once

#include "cli/command.h"

// What the shared options were set to.
struct shared_options {
    const char *output, *form, *color, *trace_format, *objdump, *sysroot;
    bool quiet, help, strict, no_demangle, portable, force, no_libraries, full_names;
    uint64_t jobs, block_size;
    struct region_options region;
    struct stacks_options stacks;
    struct strings trap_vectors, trace_settings, debug_dirs, source_dirs, source_maps;
};

extern struct shared_options shared_options;

// For --color: auto, always and never, and then NULL.
extern const char *const options_color_words[];

enum {
    MAX_OPTIONS = 64
};

// All that a command takes: first its own and -f, then the shared ones.
struct option_list {
    const struct option_spec *specs[MAX_OPTIONS];
    size_t count, own_count;
};

struct option_list options_of(const struct command *command);

// Stores the shared options and the command's own, and leaves `optind` at the first operand.
bool options_parse(const struct command *command, int argc, char **argv, struct error *error);

// What the help says of an option that is not hidden.
void options_add_purpose(const struct command *command, const struct option_spec *spec,
                         struct buffer *buffer);

// The words that an option takes, if they are a fixed few. `help` may be NULL.
void options_each_choice(const struct command *command, const struct option_spec *spec,
                         void (*visit)(struct buffer *buffer, const char *word, const char *help),
                         struct buffer *buffer);

// The position of the word among the choices, which end with NULL.
bool options_choose(const char *option, const char *word, const char *const *choices,
                    size_t *choice, struct error *error);
