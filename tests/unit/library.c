// The public library's promises. tests/scenario/test_install.py checks it as it is installed.
#include "tracegloss.h"
#include "unit.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ELF "examples/snitch/program.elf"

enum {
    FIB = 0x80000308 // as nm has it
};

static const char spike_log[] = "core   1: 0x80000308 (0x00a12023) sw      a0, 0(sp)\n"
                                "core   1: 3 0x80000308 (0x00a12023) mem 0x00001000 0x00000007\n"
                                "hello\n"
                                "core   1: 0x8000030c (0x00100513) li      a0, 1\n"
                                "core   1: 3 0x8000030c (0x00100513) x10 0x00000001\n";

static void count_warning(void *context, const char *message)
{
    assert_true(strlen(message) > 0);
    ++*(int *)context;
}

// The path is gone before the trace is read.
static struct tracegloss_trace *open_text(const char *text, struct tracegloss_trace_options options)
{
    int file = memfd_create("trace", 0);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    options.size = sizeof options;
    struct tracegloss_trace *trace = tracegloss_trace_open(path, &options, NULL);
    assert_non_null(trace);
    memset(path, 0, sizeof path);
    close(file);
    return trace;
}

static struct tracegloss_event expect_event(struct tracegloss_trace *trace, uint32_t kind,
                                            const char *text)
{
    struct tracegloss_event event;
    assert_int_equal(tracegloss_trace_next(trace, &event, sizeof event, NULL), TRACEGLOSS_OK);
    assert_int_equal(event.kind, kind);
    assert_int_equal(event.text_length, strlen(text));
    assert_memory_equal(event.text, text, event.text_length);
    return event;
}

static enum tracegloss_result read_to_end(struct tracegloss_trace *trace, size_t *count,
                                          struct tracegloss_error *error)
{
    struct tracegloss_event event;
    enum tracegloss_result result;
    *count = 0;
    while ((result = tracegloss_trace_next(trace, &event, sizeof event, error)) == TRACEGLOSS_OK)
        ++*count;
    return result;
}

TEST(events_have_the_fields_of_the_trace)
{
    int warnings = 0;
    struct tracegloss_trace *trace =
        open_text(spike_log, (struct tracegloss_trace_options){.warn = count_warning,
                                                               .warn_context = &warnings});
    assert_string_equal(tracegloss_trace_format(trace), "spike");

    struct tracegloss_event event =
        expect_event(trace, TRACEGLOSS_INSTRUCTION, "sw      a0, 0(sp)");
    assert_int_equal(event.flags, TRACEGLOSS_HAS_PC | TRACEGLOSS_HAS_OPCODE);
    assert_true(event.hart == 1 && event.pc == FIB && event.opcode == 0x00a12023);
    assert_true(event.size == 4 && event.privilege == 'M' && !event.address && !event.value);
    event = expect_event(trace, TRACEGLOSS_STORE, "");
    assert_true(event.pc == FIB && event.address == 0x1000 && event.value == 7 && event.size == 4);
    assert_int_equal(expect_event(trace, TRACEGLOSS_TEXT, "hello").flags, 0);
    expect_event(trace, TRACEGLOSS_INSTRUCTION, "li      a0, 1");
    event = expect_event(trace, TRACEGLOSS_REGISTER_WRITE, "a0");
    assert_true(event.value == 1 && !event.opcode && !event.privilege);

    for (int i = 0; i < 2; i++)
        assert_int_equal(tracegloss_trace_next(trace, &event, sizeof event, NULL), TRACEGLOSS_END);
    assert_int_equal(warnings, 1);
    tracegloss_trace_close(trace);
}

TEST(a_failure_follows_the_events_and_stays)
{
    uint64_t flags = TRACEGLOSS_STRICT | TRACEGLOSS_OMIT_REGISTERS | TRACEGLOSS_OMIT_ACCESSES;
    struct tracegloss_trace *trace =
        open_text(spike_log, (struct tracegloss_trace_options){.flags = flags});
    size_t count;
    assert_int_equal(read_to_end(trace, &count, NULL), TRACEGLOSS_FAILED);
    assert_int_equal(count, 3);
    struct tracegloss_error error;
    assert_int_equal(read_to_end(trace, &count, &error), TRACEGLOSS_FAILED);
    assert_int_equal(count, 0);
    assert_memory_equal(error.message, "/proc/self/fd/", 14);
    assert_non_null(strstr(error.message, ":3: "));
    tracegloss_trace_close(trace);
}

TEST(a_sample_has_its_count)
{
    struct tracegloss_trace *trace =
        open_text("0x1000 25\n", (struct tracegloss_trace_options){.format = "addr-count"});
    struct tracegloss_event event = expect_event(trace, TRACEGLOSS_SAMPLE, "");
    assert_true(event.pc == 0x1000 && event.value == 25 && (event.flags & TRACEGLOSS_HAS_VALUE));
    tracegloss_trace_close(trace);
}

TEST(callers_of_other_versions_get_their_size)
{
    struct tracegloss_trace *trace = open_text(spike_log, (struct tracegloss_trace_options){0});
    struct {
        struct tracegloss_event event;
        uint64_t later;
    } longer = {.later = 1};
    tracegloss_trace_next(trace, &longer.event, sizeof longer, NULL);
    assert_true(longer.event.pc == FIB && longer.later == 0);
    struct tracegloss_event shorter = {.value = 99};
    tracegloss_trace_next(trace, &shorter, offsetof(struct tracegloss_event, value), NULL);
    assert_true(shorter.address == 0x1000 && shorter.value == 99);
    tracegloss_trace_close(trace);
}

static bool accepts(const struct tracegloss_program_options *options)
{
    struct tracegloss_program *program = tracegloss_program_open(ELF, NULL, options, NULL);
    bool is_open = program != NULL;
    tracegloss_program_close(program);
    return is_open;
}

TEST(options_of_later_versions_are_refused_only_if_set)
{
    struct {
        struct tracegloss_program_options options;
        uint64_t later;
    } longer = {.options.size = sizeof longer};
    assert_true(accepts(&longer.options));
    longer.later = 1;
    assert_false(accepts(&longer.options));
    assert_false(accepts(&(struct tracegloss_program_options){.size = 0}));
    struct tracegloss_program_options unknown = {.size = sizeof unknown, .flags = 1 << 20};
    assert_false(accepts(&unknown));
    unknown.size = sizeof unknown.size;
    assert_true(accepts(&unknown));
}

static const char *function_at(struct tracegloss_program *program, uint64_t address)
{
    struct tracegloss_frame frame = {.function = "none"};
    tracegloss_program_symbolize(program, address, 0, &frame, sizeof frame, NULL);
    return frame.function;
}

TEST(images_lie_at_their_bias)
{
    char path[] = ELF;
    const char *dirs[] = {path, NULL};
    struct tracegloss_program_options options = {.size = sizeof options, .debug_dirs = dirs};
    struct tracegloss_program *program =
        tracegloss_program_open(path, &(uint64_t){0x100000}, &options, NULL);
    path[0] = '?';
    assert_string_equal(function_at(program, FIB), "none");
    struct tracegloss_frame frame;
    tracegloss_program_symbolize(program, FIB + 0x100000, 0, &frame, sizeof frame, NULL);
    assert_string_equal(frame.function, "fib");
    assert_string_equal(frame.image, ELF);

    struct tracegloss_error error;
    assert_false(tracegloss_program_add(program, "LICENSE", NULL, &error));
    assert_memory_equal(error.message, "LICENSE: ", 9);
    assert_true(tracegloss_program_add(program, ELF, NULL, NULL));
    assert_string_equal(function_at(program, FIB), "fib");
    tracegloss_program_close(program);
}

TEST(a_program_that_does_not_fit_gives_a_warning)
{
    int warnings = 0;
    struct tracegloss_trace_options options = {
        .format = "pcs",
        .program = tracegloss_program_open(ELF, NULL, NULL, NULL),
        .warn = count_warning,
        .warn_context = &warnings,
    };
    struct tracegloss_trace *trace = open_text("0x100\n0x104\n", options);
    size_t count;
    assert_int_equal(read_to_end(trace, &count, NULL), TRACEGLOSS_END);
    assert_true(count == 2 && warnings == 1);
    tracegloss_trace_close(trace);
    tracegloss_program_close(options.program);
}

TEST(the_first_trace_places_the_images)
{
    struct tracegloss_trace_options options = {
        .size = sizeof options,
        .program = tracegloss_program_open(ELF, NULL, NULL, NULL),
    };
    assert_null(tracegloss_trace_open("absent", &options, NULL));
    assert_true(tracegloss_program_add(options.program, ELF, &(uint64_t){0x100000}, NULL));
    tracegloss_trace_close(open_text(spike_log, options));
    struct tracegloss_error error;
    assert_false(tracegloss_program_add(options.program, ELF, &(uint64_t){0x200000}, &error));
    assert_non_null(strstr(error.message, "before a trace is opened"));
    assert_string_equal(function_at(options.program, FIB + 0x200000), "none");
    tracegloss_program_close(options.program);
}

// The image is the C library, which is always position-independent.
TEST(a_later_trace_moves_no_image)
{
    Dl_info libc;
    void *function = dlsym(RTLD_DEFAULT, "getppid");
    assert_true(dladdr(function, &libc));
    uint64_t bias = 0x70000000, pc = bias + (uint64_t)((char *)function - (char *)libc.dli_fbase);
    char log[512];
    snprintf(log, sizeof log,
             "# tracegloss call log 1\n# image %#" PRIx64 " %s\n+ 0 %#" PRIx64 " 0x10 1 1\n", bias,
             libc.dli_fname, pc);
    for (int earlier_traces = 0; earlier_traces < 2; earlier_traces++) {
        struct tracegloss_trace_options options = {
            .program = tracegloss_program_open(libc.dli_fname, NULL, NULL, NULL)};
        if (earlier_traces)
            tracegloss_trace_close(open_text(spike_log, options));
        tracegloss_trace_close(open_text(log, options));
        assert_non_null(
            strstr(function_at(options.program, pc), earlier_traces ? "none" : "getppid"));
        tracegloss_program_close(options.program);
    }
}

struct reading {
    struct tracegloss_program *program;
    size_t in_fib;
};

static void *count_in_fib(void *context)
{
    struct reading *reading = context;
    struct tracegloss_trace_options options = {.size = sizeof options, .program = reading->program};
    struct tracegloss_trace *trace =
        tracegloss_trace_open("examples/snitch/trace.txt", &options, NULL);
    struct tracegloss_event event;
    while (tracegloss_trace_next(trace, &event, sizeof event, NULL) == TRACEGLOSS_OK) {
        const char *function = function_at(reading->program, event.pc);
        reading->in_fib +=
            event.kind == TRACEGLOSS_INSTRUCTION && function && strcmp(function, "fib") == 0;
    }
    tracegloss_trace_close(trace);
    return NULL;
}

TEST(threads_share_a_program)
{
    struct tracegloss_program *program = tracegloss_program_open(ELF, NULL, NULL, NULL);
    struct reading ours = {program}, theirs = {program};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, count_in_fib, &theirs), 0);
    count_in_fib(&ours);
    pthread_join(thread, NULL);
    // The trace's PCs for which llvm-addr2line names fib first.
    assert_int_equal(ours.in_fib, 540);
    assert_int_equal(theirs.in_fib, 540);
    tracegloss_program_close(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_have_the_fields_of_the_trace),
        cmocka_unit_test(a_failure_follows_the_events_and_stays),
        cmocka_unit_test(a_sample_has_its_count),
        cmocka_unit_test(callers_of_other_versions_get_their_size),
        cmocka_unit_test(options_of_later_versions_are_refused_only_if_set),
        cmocka_unit_test(images_lie_at_their_bias),
        cmocka_unit_test(a_program_that_does_not_fit_gives_a_warning),
        cmocka_unit_test(the_first_trace_places_the_images),
        cmocka_unit_test(a_later_trace_moves_no_image),
        cmocka_unit_test(threads_share_a_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
