// What a command declares, and what it is given.
#pragma once

#include "analysis/run/run.h"
#include "base/arena.h"
#include "console/console.h"
#include "program/sources.h"

struct strings {
    const char **items;
    size_t count, capacity;
};

// An option stores its value through the one pointer that is set.
struct option_spec {
    const char *name;
    char letter;
    const char *argument; // its name in the help; NULL for a flag
    const char *help;     // NULL hides the option
    bool *flag;
    const char **string;
    uint64_t *number;
    struct strings *list;
    const char *const *choices; // for the shell to complete; ends with NULL
};

// The shared options come in groups. -o, -q, --force and --color belong to every command.
enum option_group {
    TAKES_TRACE = 1 << 0,
    TAKES_REGION = 1 << 1, // and the options of the stack engine
    TAKES_ELF = 1 << 2,    // ELF files among the operands become the program
    TAKES_SOURCES = 1 << 3,
    TAKES_WORDS = 1 << 4,   // its other operands are not files
    TAKES_COMMAND = 1 << 5, // options end at the first operand
    TAKES_OBJDUMP = 1 << 6,
    TAKES_MANY = 1 << 7,    // see cli/profiles.h; a file that is missing does not stop the command
    TAKES_STACKS = 1 << 8,  // the options of the stack engine, without a region
    TAKES_ANY_ELF = 1 << 9, // it reports a file that does not fit, and does not refuse it
};

struct invocation {
    const struct command *command;
    struct strings operands; // without the ELF files; a NULL follows the last
    struct strings inputs;   // every file among the operands, likewise
    size_t form;             // an index into the command's `forms`
    bool form_was_given;
    const char *output_path; // or NULL
    bool quiet, force, wants_help;
    size_t color;
    const char *objdump; // or NULL

    struct program *program; // NULL without an ELF file
    struct sources *sources; // for TAKES_SOURCES
    struct symbol_file *symbol_file;
    struct program_options program_options;
    struct trace_options trace_options;
    struct run_options run_options;
    struct warner warner;

    struct output output;    // after invocation_open_output
    enum exit_status status; // when `run` returns true

    // For TAKES_MANY.
    struct arena listed_names;
    struct program *blank_program; // see struct merge_options
    bool lacks_files;
    struct error damage; // of the only file; empty if it had none
};

struct command {
    const char *name;
    const char *summary;               // one line
    const char *operands;              // for the usage line
    const char *description;           // paragraphs, ending with examples
    const char *const *forms;          // for -f, the default first, ending with NULL; or NULL
    const struct option_spec *options; // its own, ending with a zeroed one; or NULL
    unsigned takes;                    // enum option_group
    unsigned serves;                   // enum content: it needs some of this from a trace
    bool streams;                      // it prints while it reads
    bool (*run)(struct invocation *call, struct error *error);
};

// What --files-from was set to.
extern struct strings given_file_lists;

// Reads the options and loads the ELF files. invocation_free must follow, even on failure.
bool invocation_prepare(struct invocation *call, const struct command *command, int argc,
                        char **argv, struct error *error);
void invocation_free(struct invocation *call);

// Adds "prog.elf" or "prog.elf@0xBIAS", a word of argv, to a program that it creates if need be.
bool invocation_add_elf(struct invocation *call, struct program **program, const char *operand,
                        struct error *error);

// Adds the names in a list to `files`, and to the inputs.
bool invocation_read_list(struct invocation *call, const char *path, struct strings *files,
                          struct error *error);

// A file that is no operand, but that the output must not replace either.
bool invocation_add_input(struct invocation *call, const char *path, struct error *error);

// Yields false, as error_set does.
bool invocation_lacks_trace(const struct invocation *call, struct error *error);

bool invocation_require_program(const struct invocation *call, struct error *error);
bool invocation_require_one_operand(const struct invocation *call, struct error *error);

// Opens `call->output` at the path. It is committed when the command returns true.
bool invocation_open_output(struct invocation *call, const char *path, struct error *error);

typedef bool show_function(struct invocation *call, struct run *run, struct error *error);

// Opens a trace and the output, calls `show`, reports the trace's faults and commits the output.
bool invocation_show_file(struct invocation *call, const char *trace_path, const char *output_path,
                          show_function *show, struct error *error);

// The same for the usual command, with one trace among its operands and -o.
bool invocation_show(struct invocation *call, show_function *show, struct error *error);
