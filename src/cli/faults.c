#include "views/faults/faults.h"
#include "cli/command.h"
#include "cli/options.h"
#include "isa/register_uses.h"

#include <stdlib.h>

enum {
    DEFAULT_TEXT_ROWS = 10
};

#define NOT_GIVEN UINT64_MAX

static struct faults_options settings = {.rows = NOT_GIVEN};
static bool lists_intervals, lists_pilots;
static bool of_registers, with_flags, with_pc, without_general;
static struct strings map_paths;
static const char *right_margin = "W";

static const char *const forms[] = {[TABLE_TEXT] = "text",

                                    [TABLE_CSV] = "csv",
                                    [TABLE_JSON] = "json",
                                    [TABLE_TSV] = "tsv",
                                    NULL};

static const char *const margins[] = {"W", "R", NULL};

// From --flags on, they have the names that FAIL*'s import-trace gives them.
static const struct option_spec options[] = {
    {"intervals", 0, NULL, "list the def/use intervals", .flag = &lists_intervals},
    {"pilots", 0, NULL, "list the experiments of a campaign", .flag = &lists_pilots},
    {"registers", 0, NULL, "the general registers in place of memory (x86, RISC-V)",
     .flag = &of_registers},
    {"rows", 'n', "ROWS", "rows in each table (text: 10; 0 is all)", .number = &settings.rows},
    {"flags", 0, NULL, "--registers, and the flags too", .flag = &with_flags},
    {"ip", 0, NULL, "--registers, and the PC too", .flag = &with_pc},
    {"no-gp", 0, NULL, "with --flags or --ip: no general registers", .flag = &without_general},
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
    typeof(faults_show_summary) *view = lists_pilots      ? faults_show_pilots
                                        : lists_intervals ? faults_show_intervals
                                                          : faults_show_summary;
    // A campaign finds the moment of an injection by counting instructions.
    bool done = run_require(run, call->trace_options.serves, error) &&
                (!lists_pilots || run_require(run, CONTENT_INSTRUCTIONS, error)) &&
                view(run, &settings, &call->output, error);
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

static bool choose_space(struct error *error)
{
    if (lists_intervals && lists_pilots)
        return error_set(error, "--intervals and --pilots are two tables; ask for one at a time");
    if (without_general && !with_flags && !with_pc)
        return error_set(error, "--no-gp leaves no register; add --flags or --ip");
    if (!of_registers && !with_flags && !with_pc)
        return true;
    settings.intervals.registers = (without_general ? 0 : GENERAL_REGISTERS) |
                                   (with_flags ? FLAGS_REGISTER : 0) | (with_pc ? PC_REGISTER : 0);
    return !settings.intervals.covers_map ||
           error_set(error, "--cover-memorymap is for memory; for registers, a map selects "
                            "instructions");
}

static bool run(struct invocation *call, struct error *error)
{
    size_t margin;
    if (!options_choose("--faultspace-rightmargin", right_margin, margins, &margin, error) ||
        !choose_space(error))
        return false;
    settings.intervals.ends_in_read = margin == 1;
    settings.form = call->form;
    call->trace_options.serves =
        settings.intervals.registers ? CONTENT_INSTRUCTIONS : CONTENT_MEMORY;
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
                   "  tracegloss faults system.elf trace.pb --registers --pilots -f tsv\n"
                   "  tracegloss faults trace.pb --intervals -f tsv -m kernel.map -o trace.tsv\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF,
    .run = run,
};
