#include "views/diff/diff.h"
#include "cli/command.h"
#include "cli/two_builds.h"

static struct diff_options diff_options = {.max_differences = 1};
static struct strings base_elf_files;

enum {
    FORM_TEXT,
    FORM_JSON
};

static const char *const forms[] = {[FORM_TEXT] = "text", [FORM_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"pc-only", 0, NULL, "compare no values", .flag = &diff_options.pc_only},
    {"ignore-counters", 0, NULL, "let counters and what derives from them differ",
     .flag = &diff_options.ignores_counters},
    {"max", 0, "N", "show up to N differences (default 1)",
     .number = &diff_options.max_differences},
    {"resync", 0, NULL, "allow interrupts at other moments, and wait loops of other lengths",
     .flag = &diff_options.resyncs},
    {"base-elf", 0, "ELF", "the program of run A, if it is another build", .list = &base_elf_files},
    {0},
};

// Run A needs a program of its own even if it is the same build: it may be loaded elsewhere.
static bool load_base_program(struct invocation *call, struct program **base, struct error *error)
{
    if (base_elf_files.count == 0)
        return !call->program || (*base = program_fork(call->program, error));
    if (!call->program)
        return error_set(error, "--base-elf is run A's program; give run B's as an operand");
    if (!(*base = program_create(&call->program_options, error)))
        return false;
    for (size_t i = 0; i < base_elf_files.count; i++) {
        if (!invocation_add_elf(call, base, base_elf_files.items[i], error))
            return false;
    }
    return true;
}

static bool open_run(const struct invocation *call, size_t side, struct program *program,
                     struct run *run, struct error *error)
{
    struct trace_options trace_options = call->trace_options;
    trace_options.program = program;
    trace_options.jobs /= 2;
    trace_options.settings.are_shared = true;
    if (side == 0 && !call->quiet)
        trace_options.progress = console_progress();
    return run_open(run, call->operands.items[side], &trace_options, &call->run_options, error) &&
           run_require(run, CONTENT_INSTRUCTIONS, error);
}

static bool show_text(struct invocation *call, const struct diff *diff, struct error *error)
{
    struct diff_references references = {.sources = call->sources};
    struct disassembly **listings = references.disassemblies;
    bool done = true, is_shared = diff->runs[0].program == diff->runs[1].program;
    for (size_t side = 0; done && call->program && side < 2; side++) {
        listings[side] =
            side == 1 && is_shared
                ? listings[0]
                : disassembly_create(diff->runs[side].program, call->objdump, &call->warner, error);
        done = listings[side] != NULL;
    }
    done = done && diff_add_text(&call->output.buffer, diff, &references, error);
    disassembly_free(listings[0]);
    if (!is_shared)
        disassembly_free(listings[1]);
    return done;
}

// A run that is stuck in its boot ROM is what diff is for, and the other shows that the file fits.
static bool diff_runs_of_one_build(struct diff *diff, struct run runs[2], struct error *error)
{
    for (size_t side = 0; side < 2; side++)
        elf_match_allow_elsewhere(runs[side].elf_match, true);
    bool done = diff_runs(diff, runs, &diff_options, error);
    for (size_t side = 0; done && side < 2; side++) {
        bool other_may_fit = elf_match_verdict(runs[1 - side].elf_match) < ELF_MATCH_ELSEWHERE;
        elf_match_allow_elsewhere(runs[side].elf_match, other_may_fit);
        done = elf_match_check(runs[side].elf_match, error);
    }
    return done;
}

static bool compare(struct invocation *call, struct run runs[2], struct error *error)
{
    struct diff diff;
    diff_options.has_two_builds = base_elf_files.count > 0;
    diff_options.region = &call->run_options.region;
    const struct trace_facts *a = trace_facts(runs[0].trace), *b = trace_facts(runs[1].trace);
    if (!settings_check_shared(call->trace_options.settings, a->format, b->format, a->input->name,
                               error))
        return false;
    bool done = call->program && !diff_options.has_two_builds
                    ? diff_runs_of_one_build(&diff, runs, error)
                    : diff_runs(&diff, runs, &diff_options, error);
    console_end_progress();
    // A damaged trace gives no verdict.
    done = done && run_finish(&runs[0], error) && run_finish(&runs[1], error) &&
           diff_check_verdict(&diff, error);
    if (done && call->form == FORM_JSON)
        diff_add_json(&call->output.buffer, &diff);
    else if (done)
        done = show_text(call, &diff, error);
    call->status = diff_is_equal(&diff) ? STATUS_DONE : STATUS_NO;
    diff_free(&diff);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    const char **paths = call->operands.items;
    if (call->operands.count != 2)
        return error_set(error, "diff needs two traces, not %zu; see 'tracegloss diff -h'",
                         call->operands.count);
    if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
        return error_set(error, "only one of the traces can be standard input");
    if (diff_options.max_differences - 1 >= DIFF_MAX_DIFFERENCES)
        return error_set(error, "--max takes a number from 1 to %d", DIFF_MAX_DIFFERENCES);
    warn_of_two_builds(call->program, BASE_ELF_ADVICE, &call->warner);
    struct program *base = NULL;
    struct run runs[2] = {0};
    bool done = load_base_program(call, &base, error) &&
                invocation_open_output(call, call->output_path, error) &&
                open_run(call, 0, base ? base : call->program, &runs[0], error) &&
                open_run(call, 1, call->program, &runs[1], error) && compare(call, runs, error) &&
                output_commit(&call->output, error);
    console_end_progress();
    run_close(&runs[0]);
    run_close(&runs[1]);
    program_free(base);
    return done;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "where two runs first part",
    .operands = "A B [ELF]...",
    .description =
        "Compares two instruction traces, of the same format or not, hart by hart. It\n"
        "shows the first different value and the first different PC, each with its source\n"
        "line, call stack, the instructions before it and those that wrote its operands.\n"
        "The exit status is 0 if the runs are equal, and 1 if they differ, if one is cut\n"
        "short or if nothing was compared. The report ends with what was not compared.\n\n"
        "  tracegloss diff spike.log trace_core_00000000.log prog.elf\n"
        "  tracegloss diff spike.log rtl.log prog.elf --ignore-counters --from main\n"
        "  tracegloss diff spike.log rtl.log prog.elf --resync --max 10\n"
        "  tracegloss diff old.log new.log new.elf --base-elf old.elf --pc-only\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_OBJDUMP,
    .serves = CONTENT_INSTRUCTIONS,
    .run = run,
};
