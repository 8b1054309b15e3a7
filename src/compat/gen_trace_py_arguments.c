// gen_trace.py's command line, which also tells which version of the script is meant.
#include "compat/compat.h"
#include "compat/gen_trace_py.h"
#include "console/console.h"

#include <getopt.h>

enum {
    OFFLOADS = 256,
    // Only the script of 2026 has the rest.
    OUTPUT,
    HART_METRICS,
    DMA_LOG,
    DMA_METRICS,
    MC_EXEC,
    MC_FLAGS,
};

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer,
               "Usage: spike-dasm < DASM | gen_trace.py [OPTION]... > TEXT     as in 2023\n"
               "       gen_trace.py DASM -o TEXT [OPTION]...                   as in 2026\n\n"
               "Turns a raw Snitch trace into text with performance metrics, just as the script\n"
               "of this name does. 'tracegloss annotate' and 'sections' read the raw trace.\n\n"
               "  tracegloss compat gen_trace.py -p -d hart_0_perf.json < t.dis > t.txt\n\n"
               "      --offl                 note what the core hands to the FPU (2023: also -o)\n"
               "  -s, --saddr                small addresses in decimal\n"
               "  -a, --allkeys              also the counts that the metrics are made from\n"
               "  -p, --permissive           go on after a result that nothing waits for\n"
               "  -d, --dump-perf FILE       2023: the metrics as JSON\n"
               "  -o, --output FILE          2026: where to write the text\n"
               "      --dump-hart-perf FILE  2026: the metrics as JSON\n"
               "      --mc-exec PATH         2026: the disassembler; llvm-mc by default\n"
               "      --mc-flags WORDS       2026: its options\n"
               "      --dma-trace FILE       2026: the DMA engine's log\n"
               "      --dump-dma-perf FILE   2026: the transfers in that log, as JSON\n");
}

// The value is optional, and may be the next word unless that looks like an option.
static const char *take_value(int argc, char **argv)
{
    if (optarg)
        return optarg + (optarg[0] == '=');
    return optind < argc && (argv[optind][0] != '-' || !argv[optind][1]) ? argv[optind++] : NULL;
}

// What decides the meaning of -o.
struct letter_o {
    bool is_given;
    const char *next_word;
};

static void apply(int code, int argc, char **argv, struct gen_trace_py_arguments *arguments,
                  struct letter_o *letter)
{
    arguments->style.is_2026 |= code >= OUTPUT;
    arguments->style.shows_offloads |= code == OFFLOADS;
    arguments->style.has_signed_addresses |= code == 's';
    arguments->all_keys |= code == 'a';
    arguments->permissive |= code == 'p';
    arguments->help |= code == 'h';
    const char **path = code == OUTPUT        ? &arguments->output
                        : code == DMA_LOG     ? &arguments->dma_log
                        : code == DMA_METRICS ? &arguments->dma_metrics
                        : code == MC_EXEC     ? &arguments->mc_exec
                        : code == MC_FLAGS    ? &arguments->mc_flags
                                              : NULL;
    if (path) {
        *path = optarg;
    } else if (code == 'd' || code == HART_METRICS) {
        arguments->metrics = take_value(argc, argv);
    } else if (code == 'o') {
        letter->is_given = true;
        // In "-os" the next word is still "-os".
        letter->next_word = take_value(argc, argv);
    }
}

static bool parse_arguments(int argc, char **argv, struct gen_trace_py_arguments *arguments,
                            struct error *error)
{
    static const struct option long_options[] = {
        {"offl", no_argument, NULL, OFFLOADS},
        {"saddr", no_argument, NULL, 's'},
        {"allkeys", no_argument, NULL, 'a'},
        {"permissive", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"dump-perf", optional_argument, NULL, 'd'},
        {"output", required_argument, NULL, OUTPUT},
        {"dump-hart-perf", optional_argument, NULL, HART_METRICS},
        {"dma-trace", required_argument, NULL, DMA_LOG},
        {"dump-dma-perf", required_argument, NULL, DMA_METRICS},
        {"mc-exec", required_argument, NULL, MC_EXEC},
        {"mc-flags", required_argument, NULL, MC_FLAGS},
        {0},
    };
    struct letter_o letter = {0};
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "osaphd::", long_options, NULL)) != -1;) {
        if (code == '?')
            return error_set(error, "'%s' is not an option of gen_trace.py, or lacks its value",
                             argv[optind - 1]);
        apply(code, argc, argv, arguments, &letter);
    }
    if (argc - optind > 1)
        return error_set(error, "gen_trace.py takes one trace");
    arguments->trace = optind < argc ? argv[optind] : NULL;
    // "-o X.dasm" alone is the older script's, and must not overwrite the trace.
    arguments->style.is_2026 |= letter.next_word && arguments->trace;
    if (arguments->style.is_2026) {
        arguments->output = letter.next_word ? letter.next_word : arguments->output;
    } else if (letter.is_given) {
        arguments->style.shows_offloads = true;
        arguments->trace = letter.next_word ? letter.next_word : arguments->trace;
    }
    arguments->trace = arguments->trace ? arguments->trace : "-";
    return !arguments->style.is_2026 || arguments->output || arguments->help ||
           error_set(error, "with these options gen_trace.py needs -o FILE");
}

static int run(int argc, char **argv)
{
    struct gen_trace_py_arguments arguments = {.mc_exec = "llvm-mc",
                                               .mc_flags = "-disassemble -mcpu=snitch"};
    struct error error;
    int status = STATUS_DONE;
    if (!parse_arguments(argc, argv, &arguments, &error))
        return console_fail(&error);
    if (arguments.help)
        return console_print(add_help);
    return gen_trace_py(&arguments, &status, &error) ? status : console_fail(&error);
}

const struct old_tool gen_trace_py_tool = {
    .name = "gen_trace.py",
    .summary = "Snitch's trace decoder, with its metrics",
    .run = run,
};
