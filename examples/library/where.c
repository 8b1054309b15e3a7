// Prints the source position of each address, and the calls that were inlined there.
//
//     cc -o where where.c $(pkg-config --cflags --libs tracegloss)
//     ./where prog.elf 0x80000124 0x80000308
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracegloss.h>

static bool print_frames(struct tracegloss_program *program, uint64_t address,
                         struct tracegloss_error *error)
{
    printf("0x%" PRIx64 "\n", address);
    for (size_t level = 0;; level++) {
        struct tracegloss_frame frame;
        enum tracegloss_result result =
            tracegloss_program_symbolize(program, address, level, &frame, sizeof frame, error);
        if (result != TRACEGLOSS_OK)
            return result == TRACEGLOSS_END;
        printf("  %s at %s:%" PRIu32 "\n", frame.function ? frame.function : "??",
               frame.file ? frame.file : "??", frame.line);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "Usage: where ELF ADDRESS...\n");
        return 2;
    }
    struct tracegloss_error error;
    struct tracegloss_program *program = tracegloss_program_open(argv[1], NULL, NULL, &error);
    bool done = program != NULL;
    for (int i = 2; done && i < argc; i++)
        done = print_frames(program, strtoull(argv[i], NULL, 16), &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    tracegloss_program_close(program);
    return done ? 0 : 2;
}
