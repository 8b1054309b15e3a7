// addr2line, with the output of llvm-addr2line 19.
#include "base/names.h"
#include "compat/compat.h"
#include "console/console.h"
#include "program/program.h"
#include "views/query_loop.h"

#include <getopt.h>
#include <stdlib.h>

struct addr2line {
    const char *elf_path;
    bool addresses, functions, inlines, pretty, basenames, wants_help;
    struct program_options program_options;
    struct program *program;
    struct output output;
    struct query_loop loop;
    frame_list frames;
    // Each of these is filled when it is first needed.
    ARRAY(struct symbol) symbols;
    struct names names;
    ARRAY(uint64_t) named_starts;
    bool out_of_memory;
};

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer,
               "Usage: addr2line [OPTION]... [ADDRESS]...\n\n"
               "Prints the source line of each hex address or SYMBOL[+OFFSET], as "
               "llvm-addr2line\ndoes. Without any, reads one a line from standard input.\n\n"
               "  tracegloss compat addr2line -fip -e prog.elf 0x80000310\n\n"
               "  -e, --exe FILE      the program (default a.out)\n"
               "  -a, --addresses     print each address first\n"
               "  -f, --functions     print function names\n"
               "  -i, --inlines       print the callers that the code is inlined into\n"
               "  -C, --demangle      demangle C++ and Rust names\n"
               "  -p, --pretty-print  print each frame on one line\n"
               "  -s, --basenames     print file names without their folders\n");
}

static bool parse_options(struct addr2line *tool, int argc, char **argv, struct error *error)
{
    static const struct option options[] = {
        {"exe", required_argument, NULL, 'e'},    {"obj", required_argument, NULL, 'e'},
        {"addresses", no_argument, NULL, 'a'},    {"functions", no_argument, NULL, 'f'},
        {"inlines", no_argument, NULL, 'i'},      {"demangle", optional_argument, NULL, 'C'},
        {"pretty-print", no_argument, NULL, 'p'}, {"basenames", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    opterr = 0;
    for (int letter; (letter = getopt_long(argc, argv, ":e:afiCpsh", options, NULL)) != -1;) {
        if (letter == ':')
            return error_set(error, "addr2line: %s needs a file", argv[optind - 1]);
        if (letter == '?' && optopt)
            return error_set(error, "addr2line: unknown option -%c; see --help", optopt);
        if (letter == '?')
            return error_set(error, "addr2line: unknown option %s; see --help", argv[optind - 1]);
        // LLVM also takes -e=FILE.
        if (letter == 'e')
            tool->elf_path = optarg + (optarg[0] == '=');
        tool->addresses |= letter == 'a';
        tool->functions |= letter == 'f';
        tool->inlines |= letter == 'i';
        tool->program_options.demangle |= letter == 'C';
        tool->pretty |= letter == 'p';
        tool->basenames |= letter == 's';
        tool->wants_help |= letter == 'h';
    }
    return true;
}

static void add_frame(struct addr2line *tool, const struct frame *frame, const char *name,
                      bool is_caller)
{
    struct buffer *out = &tool->output.buffer;
    if (tool->functions) {
        if (tool->pretty && is_caller)
            buffer_add(out, " (inlined by) ");
        buffer_add_untrusted(out, text_of(name ? program_display_name(tool->program, name) : "??"));
        buffer_add(out, tool->pretty ? " at " : "\n");
    }
    const char *path = frame->path ? frame->path : "??";
    buffer_add_untrusted(out, text_of(tool->basenames ? basename(path) : path));
    buffer_add_char(out, ':');
    buffer_add_decimal(out, frame->line);
    if (frame->discriminator) {
        buffer_add(out, " (discriminator ");
        buffer_add_decimal(out, frame->discriminator);
        buffer_add_char(out, ')');
    }
    buffer_add_char(out, '\n');
}

static bool note_symbol(void *context, const struct symbol *symbol)
{
    struct addr2line *tool = context;
    tool->out_of_memory = !array_push(&tool->symbols, *symbol);
    return !tool->out_of_memory;
}

static void list_symbols(struct addr2line *tool)
{
    if (tool->symbols.count == 0)
        program_each_symbol(tool->program, note_symbol, tool);
}

// LLVM lets a symbol of size 0 run past the end of its section, so it calls PLT stubs "_init".
static const char *overrunning_symbol(struct addr2line *tool, uint64_t address)
{
    list_symbols(tool);
    size_t after = 0;
    for (size_t end = tool->symbols.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (tool->symbols.items[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (after == 0)
        return NULL;
    const struct symbol *last = &tool->symbols.items[after - 1];
    for (size_t i = after; i > 0 && tool->symbols.items[i - 1].start == last->start; i--) {
        if (tool->symbols.items[i - 1].size > 0)
            return NULL;
    }
    return last->name;
}

static bool add_frames(struct addr2line *tool, uint64_t address, struct error *error)
{
    struct location location;
    struct variable variable = {0};
    if (!program_locate_into(tool->program, address, &tool->frames, &location, error) ||
        (!location.image && !program_variable_at(tool->program, address, &variable, error)))
        return false;
    // The last frame shown is named by the symbol: without -i, not by the function inlined there.
    size_t depth = tool->inlines ? location.depth : 1;
    const char *symbol = location.image ? location.symbol : variable.symbol;
    if (!symbol && location.image && !location.frames[0].path)
        symbol = overrunning_symbol(tool, address);
    for (size_t i = 0; i < depth; i++) {
        const struct frame *frame = &location.frames[i];
        add_frame(tool, frame, i == depth - 1 && symbol ? symbol : frame->function, i > 0);
    }
    return !tool->out_of_memory || error_no_memory(error);
}

static bool index_names(struct addr2line *tool)
{
    list_symbols(tool);
    for (size_t i = 0, number; !tool->out_of_memory && i < tool->symbols.count; i++) {
        const struct symbol *symbol = &tool->symbols.items[i];
        tool->out_of_memory =
            !names_add(&tool->names, text_of(symbol->name), &number) ||
            (number == tool->named_starts.count && !array_push(&tool->named_starts, symbol->start));
    }
    return !tool->out_of_memory;
}

static bool find_symbol(struct addr2line *tool, struct text word, uint64_t *address)
{
    struct text name;
    uint64_t offset = 0;
    size_t number;
    if (!text_take_until(&word, '+', &name) ||
        (tool->named_starts.count == 0 && !index_names(tool)) ||
        !names_find(&tool->names, name, &number))
        return false;
    text_take_number(&word, &offset);
    *address = tool->named_starts.items[number] + offset;
    return word.length == 0;
}

static bool answer(void *context, uint64_t address, uint64_t number, struct error *error)
{
    (void)number;
    struct addr2line *tool = context;
    if (tool->addresses) {
        buffer_add_address(&tool->output.buffer, address);
        buffer_add(&tool->output.buffer, tool->pretty ? ": " : "\n");
    }
    return add_frames(tool, address, error);
}

static bool read_line(void *context, struct text line, struct error *error)
{
    struct addr2line *tool = context;
    struct text word = text_of("");
    text_take_word(&line, &word);
    struct text digits = word;
    uint64_t address;
    if (text_take_address(&digits, &address) && digits.length == 0)
        return query_loop_ask(&tool->loop, address, error);
    if (!query_loop_answer_waiting(&tool->loop, error))
        return false;
    if (find_symbol(tool, word, &address))
        return add_frames(tool, address, error) && output_drain(&tool->output, error);
    add_frame(tool, &(struct frame){0}, NULL, false);
    return tool->out_of_memory ? error_no_memory(error) : output_drain(&tool->output, error);
}

static bool answer_all(struct addr2line *tool, char **words, struct error *error)
{
    const char *const no_inputs[] = {NULL};
    if (!(tool->program = program_create(&tool->program_options, error)) ||
        !program_add_image(tool->program, tool->elf_path, NULL, error) ||
        !console_open_output(&tool->output, NULL, no_inputs, error))
        return false;
    tool->loop = (struct query_loop){&tool->output, read_line, answer, tool};
    if (!*words && !query_loop_run(&tool->loop, error))
        return false;
    for (; *words; words++) {
        if (!read_line(tool, text_of(*words), error))
            return false;
    }
    return query_loop_answer_waiting(&tool->loop, error) &&
           program_check_names(tool->program, error) && output_commit(&tool->output, error);
}

static int run(int argc, char **argv)
{
    struct addr2line tool = {
        .elf_path = "a.out",
        .program_options.warner = console_warner,
        .output.descriptor = -1,
    };
    struct error error;
    if (!parse_options(&tool, argc, argv, &error))
        return console_fail(&error);
    if (tool.wants_help)
        return console_print(add_help);
    bool done = answer_all(&tool, argv + optind, &error);
    console_close_output(&tool.output);
    program_free(tool.program);
    query_loop_free(&tool.loop);
    free(tool.frames.items);
    free(tool.symbols.items);
    names_free(&tool.names);
    free(tool.named_starts.items);
    return done ? STATUS_DONE : console_fail(&error);
}

const struct old_tool addr2line_tool = {
    .name = "addr2line",
    .summary = "each address's source line, as llvm-addr2line prints it",
    .run = run,
};
