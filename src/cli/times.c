#include "views/times.h"
#include "analysis/times/budget.h"
#include "cli/options.h"

#include <stdlib.h>

enum {
    TEXT_ROWS = 25
};

static struct times_options settings = {.unit = METRIC_DEFAULT};
static const char *unit_word;
static struct strings budget_words;
static struct budget *budgets;
static uint64_t limit = UINT64_MAX;

static const char *const forms[] = {
    [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};
static const char *const units[] = {[METRIC_INSTRUCTIONS] = "instructions",
                                    [METRIC_CYCLES] = "cycles",
                                    [METRIC_TIME] = "time",
                                    NULL};

static const struct option_spec options[] = {
    {"elapsed", 0, NULL, "include interrupts, other tasks and sleep", .flag = &settings.is_elapsed},
    {"max", 0, "NAME=N", "exit with 1 if NAME took longer, or never ran", .list = &budget_words},
    {"unit", 0, "WHAT", "instructions, cycles or time", .string = &unit_word, .choices = units},
    {"rows", 'n', "ROWS", "functions to show (text: 25; 0 is all)", .number = &limit},
    {"files-from", 0, "FILE", "read the files that FILE lists, one on each line",
     .list = &given_file_lists},
    {0},
};

static bool show(struct invocation *call, const struct times *times, struct error *error)
{
    if (limit == UINT64_MAX)
        limit = call->form == TABLE_TEXT ? TEXT_ROWS : 0;
    if (!times_show(times, call->form, limit, &call->output, error) ||
        !output_flush(&call->output, error))
        return false;
    for (size_t i = 0; i < budget_words.count; i++) {
        struct error reason;
        if (!budget_is_kept(&budgets[i], times, &reason)) {
            warner_format(&call->warner, "budget", "%s", reason.message);
            call->status = STATUS_NO;
        }
    }
    return true;
}

static bool show_one(struct invocation *call, struct run *run, struct error *error)
{
    struct times times = {0};
    bool done = times_measure(run, &settings, &times, error) && show(call, &times, error);
    times_free(&times);
    return done;
}

// Each run may place the program elsewhere.
static bool measure_file(const struct invocation *call, const char *path, struct times *times,
                         struct error *error)
{
    struct trace_options reading = call->trace_options;
    if (reading.program && !(reading.program = program_fork(reading.program, error)))
        return false;
    if (!call->quiet)
        reading.progress = console_progress();
    struct run run = {0};
    bool done = run_open(&run, path, &reading, &call->run_options, error) &&
                times_measure(&run, &settings, times, error);
    console_end_progress();
    done = done && run_finish(&run, error);
    run_close(&run);
    program_free(reading.program);
    return done;
}

// A file that cannot be read to its end is left out, and does not cost the others.
static bool add_file(const struct invocation *call, const char *path, struct times *sum,
                     struct error *error)
{
    struct times times = {0};
    struct error reason;
    bool done = measure_file(call, path, &times, error);
    if (done && !times_add(sum, &times, &reason)) {
        done = error_set(error, "%s: %s", path, reason.message);
    } else if (!done && !error->is_no_memory) {
        console_fail(error);
        done = true;
    }
    times_free(&times);
    return done;
}

static bool show_sum(struct invocation *call, struct error *error)
{
    size_t count = call->operands.count;
    struct times sum = {0};
    bool done = invocation_open_output(call, call->output_path, error);
    for (size_t i = 0; done && i < count; i++)
        done = add_file(call, call->operands.items[i], &sum, error);
    done = done &&
           (sum.run_count > 0 || error_set(error, "none of the %zu files could be read", count)) &&
           show(call, &sum, error);
    if (done && sum.run_count < count) {
        warner_format(&console_warner, "", "the result leaves out %zu of the %zu files",
                      count - sum.run_count, count);
        call->status = STATUS_ERROR;
    }
    times_free(&sum);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    size_t unit = METRIC_DEFAULT;
    if (unit_word && !options_choose("--unit", unit_word, units, &unit, error))
        return false;
    settings.unit = unit;
    if (!(budgets = calloc(budget_words.count + 1, sizeof *budgets)))
        return error_no_memory(error);
    bool done = true;
    for (size_t i = 0; done && i < budget_words.count; i++)
        done = budget_parse(&budgets[i], budget_words.items[i], error);
    done = done && (call->operands.count > 1 ? show_sum(call, error)
                                             : invocation_show(call, show_one, error));
    for (size_t i = 0; i < budget_words.count; i++)
        free(budgets[i].name);
    free(budgets);
    return done;
}

const struct command times_command = {
    .name = "times",
    .summary = "how long each call took, at worst",
    .operands = "[ELF]... TRACE...",
    .description =
        "Shows the least, median, 99th percentile and longest time of each function, trap\n"
        "handler and task, and of the stretches with interrupts off. The longest began at\n"
        "the instruction under 'max at', which --from insn:N opens. Tasks also get their\n"
        "period, jitter and longest wait. NAME is a function, a task, a trap's cause or\n"
        "interrupts-off, and --max may be repeated. Several traces are summed.\n\n"
        "  tracegloss times fw.tgt\n"
        "  tracegloss times fw.elf trace.log --max uart_isr=400 --max interrupts-off=200\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_MANY,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS,
    .run = run,
};
