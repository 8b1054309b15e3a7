#include "views/faults/faults.h"
#include "cli/command.h"
#include "cli/options.h"

#include <stdlib.h>

enum {
    DEFAULT_TEXT_ROWS = 10
};

#define NOT_GIVEN UINT64_MAX

static struct faults_options settings = {.rows = NOT_GIVEN};
static bool lists_intervals;
static struct strings map_paths;
static const char *right_margin = "W";

static const char *const forms[] = {[TABLE_TEXT] = "text",

                                    [TABLE_CSV] = "csv",
                                    [TABLE_JSON] = "json",
                                    [TABLE_TSV] = "tsv",
                                    NULL};

static const char *const margins[] = {"W", "R", NULL};

// The last four have the names that FAIL*'s import-trace gives them.
static const struct option_spec options[] = {
    {"intervals", 0, NULL, "list the def/use intervals", .flag = &lists_intervals},
    {"rows", 'n', "ROWS", "rows in each table (text: 10; 0 is all)", .number = &settings.rows},
    {"memorymap", 'm', "FILE", "only the bytes in FILE's 'ADDRESS LENGTH' lines",
     .list = &map_paths},
    {"cover-memorymap", 0, NULL, "also the mapped bytes that are never touched",
     .flag = &settings.intervals.covers_map},
    {"faultspace-rightmargin", 0, "R|W", "what the run's end is (default: W)",
     .string = &right_margin, .choices = margins},
    {"no-write-ecs", 0, NULL, "list no interval that ends in a write",
     .flag = &settings.omits_writes},
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    bool done = lists_intervals ? faults_show_intervals(run, &settings, &call->output, error)
                                : faults_show_summary(run, &settings, &call->output, error);
    if (run->found_nothing) // in the memory map
        call->status = STATUS_NO;
    return done;
}

static bool read_maps(struct invocation *call, struct error *error)
{
    if (settings.intervals.covers_map && map_paths.count == 0)
        return error_set(error, "--cover-memorymap needs a --memorymap");
    for (size_t i = 0; i < map_paths.count; i++) {
        // As an input, it is never overwritten.
        if (!array_reserve(&call->inputs, 2))
            return error_no_memory(error);
        call->inputs.items[call->inputs.count++] = map_paths.items[i];
        call->inputs.items[call->inputs.count] = NULL;
        if (!memory_map_read(&settings.intervals.map, map_paths.items[i], &call->warner, error))
            return false;
    }
    return true;
}

static bool run(struct invocation *call, struct error *error)
{
    size_t margin;
    if (!options_choose("--faultspace-rightmargin", right_margin, margins, &margin, error))
        return false;
    settings.intervals.ends_in_read = margin == 1;
    settings.form = call->form;
    if (settings.rows == NOT_GIVEN && settings.form == TABLE_TEXT)
        settings.rows = DEFAULT_TEXT_ROWS;
    bool done = read_maps(call, error) && invocation_show(call, show, error);
    free(settings.intervals.map.items);
    return done;
}

const struct command faults_command = {
    .name = "faults",
    .summary = "which variables and functions a bit flip would hit",
    .operands = "[ELF]... TRACE",
    .description = "Measures the fault space of a run, which is time by bits of memory. Shows the\n"
                   "variables and functions that read most of it, and how many injections a\n"
                   "campaign needs.\n\n"
                   "  tracegloss faults system.elf trace.pb\n"
                   "  tracegloss faults trace.pb --intervals -f tsv -m kernel.map -o trace.tsv\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF,
    .serves = CONTENT_MEMORY,
    .run = run,
};
