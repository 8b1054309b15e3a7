#include "cli/report_passes.h"

#include "views/crash/crash.h"
#include "views/mem/mem.h"
#include "views/times.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// As the commands show by default.
enum {
    MOST_FUNCTIONS = 25,
    MOST_FAULTS = 10,
};

struct pass {
    struct invocation *call;
    struct run run;
    struct output output; // to a file in memory
    pthread_mutex_t lock;
    struct buffer *text; // warnings go here at once, and the output follows
};

static bool show_times(struct pass *pass, struct error *error)
{
    struct times times;
    struct times_options options = {.unit = METRIC_DEFAULT};
    bool done = times_measure(&pass->run, &options, &times, error) &&
                times_show(&times, &pass->run, TABLE_TEXT, MOST_FUNCTIONS, &pass->output, error);
    free(times.rows.items);
    return done;
}

static bool show_stacks(struct pass *pass, struct error *error)
{
    unsigned supplies = trace_facts(pass->run.trace)->supplies;
    if (!(supplies & (CONTENT_REGISTERS | CONTENT_STACK_POINTER)) ||
        (!pass->run.program && !(supplies & CONTENT_OPCODES))) {
        buffer_add(&pass->output.buffer,
                   "They need the program's ELF file, and a trace that shows the stack pointer.\n");
        return true;
    }
    bool keeps_budgets;
    return mem_show_stacks(&pass->run, &(struct mem_stacks){TABLE_TEXT}, &pass->output,
                           &keeps_budgets, error);
}

static bool show_faults(struct pass *pass, struct error *error)
{
    struct crashes crashes;
    bool done = crashes_find(&pass->run, MOST_FAULTS, &crashes, error) &&
                crash_show_text(&crashes, &pass->run, pass->call->sources, &pass->output, error);
    free(crashes.events.items);
    return done;
}

static void keep_warning(void *context, const char *kind, const char *message)
{
    struct pass *pass = context;
    pthread_mutex_lock(&pass->lock);
    buffer_printf(pass->text, "%s: %s\n", kind, message);
    pthread_mutex_unlock(&pass->lock);
}

static bool take_output(struct pass *pass, struct error *error)
{
    if (!output_flush(&pass->output, error))
        return false;
    size_t size = pass->output.position;
    char *room = buffer_reserve(pass->text, size);
    if (!room || pass->text->failed)
        return error_no_memory(error);
    if (pread(pass->output.descriptor, room, size, 0) != (ssize_t)size)
        return error_system(error, pass->output.name);
    pass->text->length += size;
    return true;
}

// What is wrong with the trace itself has been told after the first reading.
static bool read_pass(struct invocation *call, bool (*show)(struct pass *, struct error *),
                      struct buffer *text, struct error *error)
{
    struct pass pass = {call, .lock = PTHREAD_MUTEX_INITIALIZER, .text = text};
    pass.output = (struct output){.name = "a part of the report",
                                  .descriptor = memfd_create("report", MFD_CLOEXEC)};
    struct trace_options reading = call->trace_options;
    reading.warner = (struct warner){keep_warning, &pass};
    if (!call->quiet)
        reading.progress = console_progress();
    reading.program = NULL;
    bool done = (pass.output.descriptor >= 0 || error_system(error, pass.output.name)) &&
                (!call->program || (reading.program = program_fork(call->program, error)));
    if (done) {
        done = run_open(&pass.run, call->operands.items[0], &reading, &call->run_options, error) &&
               show(&pass, error) && take_output(&pass, error);
        console_end_progress();
        run_close(&pass.run);
    }
    program_free(reading.program);
    output_close(&pass.output);
    return done;
}

bool report_read_passes(struct invocation *call, bool may_quote,
                        struct buffer texts[static REPORT_PASS_COUNT], struct error *error)
{
    return read_pass(call, show_times, &texts[REPORT_TIMES], error) &&
           read_pass(call, show_stacks, &texts[REPORT_STACKS], error) &&
           (!may_quote || read_pass(call, show_faults, &texts[REPORT_FAULTS], error));
}
