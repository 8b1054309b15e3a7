// Prints each store of a trace with the function that made it, and counts the instructions.
//
//     cc -o stores stores.c $(pkg-config --cflags --libs tracegloss)
//     ./stores prog.elf trace.log
#include <inttypes.h>
#include <stdio.h>
#include <tracegloss.h>

static void print_warning(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "warning: %s\n", message);
}

static void print_store(struct tracegloss_program *program, const struct tracegloss_event *store)
{
    struct tracegloss_frame frame = {0};
    tracegloss_program_symbolize(program, store->pc, 0, &frame, sizeof frame, NULL);
    printf("%s stores to 0x%" PRIx64 "\n", frame.function ? frame.function : "??", store->address);
}

static bool print_stores(struct tracegloss_program *program, const char *path,
                         struct tracegloss_error *error)
{
    struct tracegloss_trace_options options = {
        .size = sizeof options,
        .flags = TRACEGLOSS_OMIT_REGISTERS,
        .program = program,
        .warn = print_warning,
    };
    struct tracegloss_trace *trace = tracegloss_trace_open(path, &options, error);
    if (!trace)
        return false;

    uint64_t instructions = 0;
    struct tracegloss_event event;
    enum tracegloss_result result;
    while ((result = tracegloss_trace_next(trace, &event, sizeof event, error)) == TRACEGLOSS_OK) {
        instructions += event.kind == TRACEGLOSS_INSTRUCTION;
        if (event.kind == TRACEGLOSS_STORE && (event.flags & TRACEGLOSS_HAS_ADDRESS))
            print_store(program, &event);
    }
    printf("%" PRIu64 " instructions, format %s\n", instructions, tracegloss_trace_format(trace));
    tracegloss_trace_close(trace);
    return result == TRACEGLOSS_END;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "Usage: stores ELF TRACE\n");
        return 2;
    }
    struct tracegloss_error error;
    struct tracegloss_program *program = tracegloss_program_open(argv[1], NULL, NULL, &error);
    bool done = program && print_stores(program, argv[2], &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    tracegloss_program_close(program);
    return done ? 0 : 2;
}
