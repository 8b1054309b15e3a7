#include "cli/command.h"
#include "cli/file_list.h"
#include "cli/options.h"
#include "cli/overwrite.h"
#include "formats/dynamorio/symbol_file.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum color {
    COLOR_AUTO,
    COLOR_ALWAYS,
    COLOR_NEVER
};

struct strings given_file_lists;

// Only a regular file is looked into: reading a pipe would consume the trace.
static bool is_elf_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    char magic[4];
    bool is_elf = pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
                  memcmp(magic, "\177ELF", sizeof magic) == 0;
    close(descriptor);
    return is_elf;
}

// Where "@0xBIAS" begins, or NULL if the operand has none or a file has that whole name.
static char *find_bias(const char *operand, uint64_t *bias)
{
    char *at = strrchr(operand, '@');
    if (!at || access(operand, F_OK) == 0)
        return NULL;
    struct text number = text_of(at + 1);
    return text_take_number(&number, bias) && number.length == 0 ? at : NULL;
}

static bool add_string(struct strings *strings, const char *string, struct error *error)
{
    if (!array_reserve(strings, 2))
        return error_no_memory(error);
    strings->items[strings->count] = string;
    strings->count += string != NULL;
    strings->items[strings->count] = NULL;
    return true;
}

bool invocation_add_input(struct invocation *call, const char *path, struct error *error)
{
    return add_string(&call->inputs, path, error);
}

bool invocation_read_list(struct invocation *call, const char *path, struct strings *files,
                          struct error *error)
{
    size_t first = files->count;
    bool done = file_list_read(path, files, &call->listed_names, error) &&
                invocation_add_input(call, path, error);
    for (size_t i = first; done && i < files->count; i++) {
        if (strcmp(path, "-") == 0 && strcmp(files->items[i], "-") == 0)
            return error_set(error, "standard input ('-') can be read only once");
        done = invocation_add_input(call, files->items[i], error);
    }
    return done && (files->count > first || error_set(error, "%s: the list names no file", path));
}

static bool has_image(const struct program *program, const char *path)
{
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        if (strcmp(program_image(program, i)->path, path) == 0)
            return true;
    }
    return false;
}

bool invocation_add_elf(struct invocation *call, struct program **program, const char *operand,
                        struct error *error)
{
    uint64_t bias;
    char *at = find_bias(operand, &bias);
    if (at)
        *at = '\0';
    else if (has_image(*program, operand))
        return true; // as when a list names it too; a second image would make it another build
    return (*program || (*program = program_create(&call->program_options, error))) &&
           program_add_image(*program, operand, at ? &bias : NULL, error) &&
           add_string(&call->inputs, operand, error);
}

static bool add_operand(struct invocation *call, const char *operand, struct error *error)
{
    unsigned takes = call->command->takes;
    uint64_t bias;
    if ((takes & TAKES_ELF) && (find_bias(operand, &bias) || is_elf_file(operand)))
        return invocation_add_elf(call, &call->program, operand, error);
    if (takes & (TAKES_WORDS | TAKES_COMMAND))
        return add_string(&call->operands, operand, error);
    if (strcmp(operand, "-") != 0 && !(takes & TAKES_MANY) && access(operand, R_OK) != 0)
        return error_system(error, operand);
    if ((takes & TAKES_TRACE) && !call->symbol_file) {
        if (!symbol_file_open(operand, &call->symbol_file, error))
            return false;
        if (call->symbol_file)
            return add_string(&call->inputs, operand, error);
    }
    return add_string(&call->operands, operand, error) && add_string(&call->inputs, operand, error);
}

// An ELF file may be listed too. Whatever else a file is shows when its turn comes.
static bool add_listed_operands(struct invocation *call, const char *list, struct error *error)
{
    struct strings names = {0};
    bool done = invocation_read_list(call, list, &names, error);
    for (size_t i = 0; done && i < names.count; i++)
        done = is_elf_file(names.items[i])
                   ? invocation_add_elf(call, &call->program, names.items[i], error)
                   : add_string(&call->operands, names.items[i], error);
    free(names.items);
    return done;
}

// Commands that add up by line need one path for each file. The others agree with addr2line.
static enum path_form choose_path_form(const struct command *command)
{
    if (!(command->takes & TAKES_MANY))
        return PATHS_AS_RECORDED;
    return shared_options.source_maps.count > 0 ? PATHS_TIDIED : PATHS_RESOLVED;
}

static bool check_sysroot(const char *path, struct error *error)
{
    struct stat status;
    return !path || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) ||
           error_set(error, "--sysroot takes a folder, and %s is none", path);
}

static bool apply_shared_options(struct invocation *call, struct error *error)
{
    const struct shared_options *given = &shared_options;
    call->output_path = given->output;
    call->objdump = given->objdump;
    call->quiet = given->quiet;
    call->force = given->force;
    call->form_was_given = given->form != NULL;
    call->warner = given->quiet ? (struct warner){0} : console_warner;
    call->run_options = (struct run_options){given->region, given->stacks};
    call->run_options.stacks.vectors = given->trap_vectors.items;
    call->run_options.stacks.vector_count = given->trap_vectors.count;
    call->program_options = (struct program_options){
        .debug_dirs = given->debug_dirs.items,
        .debug_dir_count = given->debug_dirs.count,
        .demangle = !given->no_demangle,
        .shortens_names = !given->full_names,
        .qualifies_names = true,
        .names_plt_stubs = true,
        .finds_images = !given->no_libraries,
        .sysroot = given->sysroot,
        .splits_overlays = call->command->takes & TAKES_TRACE,
        .names_labels = true,
        .path_form = choose_path_form(call->command),
        .tolerates_misfit = given->force || (call->command->takes & TAKES_ANY_ELF),
        .warner = call->warner,
    };
    call->trace_options = (struct trace_options){
        .settings = {given->trace_settings.items, given->trace_settings.count},
        .serves = call->command->serves,
        .jobs = given->jobs ? given->jobs : console_default_jobs(),
        .block_size = given->block_size,
        .portable = given->portable,
        .strict = given->strict,
        .warner = call->warner,
    };
    if (!check_sysroot(given->sysroot, error))
        return false;
    if (given->trace_format &&
        !(call->trace_options.format = format_named(given->trace_format, error)))
        return false;
    if (given->color &&
        !options_choose("--color", given->color, options_color_words, &call->color, error))
        return false;
    return !given->form ||
           options_choose("-f", given->form, call->command->forms, &call->form, error);
}

static bool create_sources(struct invocation *call, struct error *error)
{
    struct sources_options options = {
        .folders = shared_options.source_dirs.items,
        .folder_count = shared_options.source_dirs.count,
        .maps = shared_options.source_maps.items,
        .map_count = shared_options.source_maps.count,
        .program = call->program,
        // The commands that follow one run compare the sources with the trace.
        .warner = call->command->takes & TAKES_MANY ? call->warner : (struct warner){0},
    };
    call->sources = sources_create(&options, error);
    return call->sources != NULL;
}

// With no ELF file given, the first trace may name its program. Looking into a pipe would consume
// it.
static bool find_program(struct invocation *call, struct error *error)
{
    const char *trace = call->operands.items[0];
    unsigned takes = call->command->takes;
    struct stat status;
    if (call->program || !(takes & TAKES_ELF) || !(takes & TAKES_TRACE) || !trace ||
        !call->program_options.finds_images || stat(trace, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return true;
    if (!(call->program = program_create(&call->program_options, error)) ||
        !named_images_add_main(call->program, trace, &call->trace_options, error))
        return false;
    if (program_image_count(call->program) > 0)
        return add_string(&call->inputs, program_image(call->program, 0)->path, error);
    program_free(call->program);
    call->program = NULL;
    return true;
}

// For a refusal that proposes options, which could not follow a "--".
static const char *quote_command(struct invocation *call, int argc, char **argv)
{
    struct buffer words = {0};
    bool takes_more = true;
    buffer_add(&words, "tracegloss");
    for (int i = 0; i < argc; i++) {
        takes_more &= strcmp(argv[i], "--") != 0;
        settings_add_word(&words, text_of(argv[i]));
    }
    const char *command = takes_more && !words.failed
                              ? arena_copy(&call->listed_names, words.bytes, words.length)
                              : NULL;
    buffer_free(&words);
    return command;
}

bool invocation_prepare(struct invocation *call, const struct command *command, int argc,
                        char **argv, struct error *error)
{
    *call = (struct invocation){.command = command, .output.descriptor = -1};
    const char *as_typed = quote_command(call, argc, argv);
    if (!add_string(&call->operands, NULL, error) || !add_string(&call->inputs, NULL, error) ||
        !options_parse(command, argc, argv, error))
        return false;
    call->wants_help = shared_options.help;
    if (call->wants_help)
        return true;
    if (!apply_shared_options(call, error))
        return false;
    call->trace_options.settings.command = as_typed;
    for (int i = optind; i < argc; i++) {
        if (!add_operand(call, argv[i], error))
            return false;
    }
    for (size_t i = 0; i < given_file_lists.count; i++) {
        if (!add_listed_operands(call, given_file_lists.items[i], error))
            return false;
    }
    if (!find_program(call, error))
        return false;
    call->trace_options.program = call->program;
    if (call->symbol_file) {
        call->trace_options.sample_namer = symbol_file_namer(call->symbol_file);
        call->trace_options.serves = CONTENT_SAMPLES;
    }
    if (call->symbol_file && call->operands.count == 0)
        return error_set(error, "a DynamoRIO symbol file needs its address file beside it");
    if ((command->takes & TAKES_MANY) &&
        !(call->blank_program = program_create(&call->program_options, error)))
        return false;
    return !(command->takes & TAKES_SOURCES) || create_sources(call, error);
}

void invocation_free(struct invocation *call)
{
    console_close_output(&call->output);
    sources_free(call->sources);
    program_free(call->program);
    program_free(call->blank_program);
    symbol_file_free(call->symbol_file);
    free(call->operands.items);
    free(call->inputs.items);
    arena_free(&call->listed_names);
}

bool invocation_require_program(const struct invocation *call, struct error *error)
{
    return call->program ||
           error_set(error, "%s needs the program's ELF file, and none of the files given is one",
                     call->command->name);
}

bool invocation_lacks_trace(const struct invocation *call, struct error *error)
{
    const char *name = call->command->name;
    return error_set(error, "%s needs a trace ('-' for standard input); see 'tracegloss %s -h'",
                     name, name);
}

bool invocation_require_one_operand(const struct invocation *call, struct error *error)
{
    const char *name = call->command->name;
    if (call->operands.count == 0)
        return invocation_lacks_trace(call, error);
    return call->operands.count == 1 ||
           error_set(error, "%s reads one trace, but neither %s nor %s is an ELF file", name,
                     call->operands.items[0], call->operands.items[1]);
}

bool invocation_open_output(struct invocation *call, const char *path, struct error *error)
{
    if (!console_open_output(&call->output, path, call->inputs.items, error) ||
        !overwrite_check(call, path, error))
        return false;
    struct buffer *buffer = &call->output.buffer;
    const char *no_color = getenv("NO_COLOR");
    buffer->color = call->color == COLOR_ALWAYS ||
                    (call->color == COLOR_AUTO && buffer->terminal && !(no_color && *no_color));
    return true;
}

bool invocation_show_file(struct invocation *call, const char *trace_path, const char *output_path,
                          show_function *show, struct error *error)
{
    struct run run = {0};
    struct trace_options options = call->trace_options;
    bool done = invocation_open_output(call, output_path, error);
    // Results that scroll past are progress enough.
    if (!call->quiet && !(call->output.buffer.terminal && call->command->streams))
        options.progress = console_progress();
    done = done && run_open(&run, trace_path, &options, &call->run_options, error) &&
           run_require(&run, call->command->serves, error) && show(call, &run, error);
    console_end_progress();
    done = done && output_flush(&call->output, error) && run_finish(&run, error) &&
           output_commit(&call->output, error);
    if (run.found_nothing)
        call->status = STATUS_NO;
    run_close(&run);
    console_close_output(&call->output);
    return done;
}

bool invocation_show(struct invocation *call, show_function *show, struct error *error)
{
    return invocation_require_one_operand(call, error) &&
           invocation_show_file(call, call->operands.items[0], call->output_path, show, error);
}
