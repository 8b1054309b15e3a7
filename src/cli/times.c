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
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    if (limit == UINT64_MAX)
        limit = call->form == TABLE_TEXT ? TEXT_ROWS : 0;
    struct times times;
    bool done = times_measure(run, &settings, &times, error) &&
                times_show(&times, run, call->form, limit, &call->output, error) &&
                output_flush(&call->output, error);
    for (size_t i = 0; done && i < budget_words.count; i++) {
        struct error reason;
        if (!budget_is_kept(&budgets[i], &times, run->code, &reason)) {
            warner_format(&call->warner, "budget", "%s", reason.message);
            call->status = STATUS_NO;
        }
    }
    free(times.rows.items);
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
    done = done && invocation_show(call, show, error);
    for (size_t i = 0; i < budget_words.count; i++)
        free(budgets[i].name);
    free(budgets);
    return done;
}

const struct command times_command = {
    .name = "times",
    .summary = "how long each call took, at worst",
    .operands = "[ELF]... TRACE",
    .description =
        "Shows the least, median, 99th percentile and longest time of each function, trap\n"
        "handler and task, and of the stretches with interrupts off. The longest began at\n"
        "the instruction under 'max at', which --from insn:N opens. Tasks also get their\n"
        "period, jitter and longest wait. NAME is a function, a task, a trap's cause or\n"
        "interrupts-off, and --max may be repeated.\n\n"
        "  tracegloss times fw.tgt\n"
        "  tracegloss times fw.elf trace.log --max uart_isr=400 --max interrupts-off=200\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF,
    .serves = CONTENT_INSTRUCTIONS | CONTENT_CALLS,
    .run = run,
};
