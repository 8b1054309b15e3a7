// The parsers in compat/, each reached through its tool's command line: see the table.
#include "fuzz.h"

#include "compat/compat.h"
#include "compat/perl.h"

#include <getopt.h>

// In a command, FILE is the input, which is also standard input.
static const struct {
    const char *name;
    const char *command[8];
} uses[] = {
    {"annotate.py", {"annotate.py", "-q", "--keep-time", "-o", "/dev/null", "ELF", "FILE"}},
    {"annotate.py", {"annotate.py", "-qd", "-s-9", "-o", "/dev/null", "ELF", "FILE"}},
    {"cyg-resolve.pl", {"cyg-resolve.pl", "ELF", "FILE"}},
    {"nm", {"cyg-resolve.pl", "FILE", "/dev/null", "0"}},
    {"extract-samples.pl", {"extract-samples.pl", "-symbol-file", "FILE", "-addr-file", "FILE"}},
    {"dump-trace", {"dump-trace", "--extended-trace", "FILE"}},
    {"dump-trace", {"dump-trace", "-s", "FILE"}},
    {"dump-trace", {"dump-trace.py", "FILE"}},
    {"addr2line", {"addr2line", "-afiCps", "-e", "ELF"}},
};

static void run_command(const char *const *command, struct text input)
{
    struct memory_file file = memory_file_as_standard_input(input);
    char *arguments[COUNT_OF(uses[0].command)] = {0};
    int count = 0;
    for (; command[count]; count++) {
        struct text word = text_of(command[count]);
        arguments[count] = (char *)(text_is(word, "FILE")  ? file.path
                                    : text_is(word, "ELF") ? fuzz_elf_path()
                                                           : word.start);
    }
    optind = 0; // getopt starts afresh
    old_tool_named(command[0])->run(count, arguments);
    close(file.descriptor);
}

static void try_perl_format(struct text format)
{
    struct buffer printed = {0};
    perl_print_format(&printed, format);
    require(text_find(format, "%") || printed.length == format.length);
    buffer_free(&printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size}, name;
    if (!take_parser_name(&input, &name))
        return FUZZ_REJECTED;
    bool is_known = text_is(name, "perl");
    if (is_known)
        try_perl_format(input);
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        if (text_is(name, uses[i].name)) {
            run_command(uses[i].command, input);
            is_known = true;
        }
    }
    return is_known ? 0 : FUZZ_REJECTED;
}
