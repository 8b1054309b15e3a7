#include "views/sections.h"
#include "cli/command.h"
#include "cli/options.h"

static const char *const forms[] = {
    [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"marker", 0, "WHERE", "what starts a section; a read of mcycle by default",
     .string = &shared_options.region.marker},
    {"files-from", 0, "FILE", "read the files that FILE lists, one on each line",
     .list = &given_file_lists},
    {0},
};

// What came before a fault in the file stays in the table.
static bool add_file(struct invocation *call, const char *path, struct section_table *sections,
                     struct error *error)
{
    struct trace_options reading = call->trace_options;
    if (!call->quiet)
        reading.progress = console_progress();
    struct run run = {0};
    bool done = run_open(&run, path, &reading, &(struct run_options){0}, error) &&
                run_require(&run, call->command->serves, error) &&
                sections_add_run(sections, &run, shared_options.region.marker, error);
    console_end_progress();
    done = done && run_finish(&run, error);
    run_close(&run);
    return done;
}

static void note_lack_of_markers(const struct invocation *call,
                                 const struct section_table *sections)
{
    for (size_t i = 0; i < sections->rows.count; i++) {
        if (sections->rows.items[i].number > 0)
            return;
    }
    warner_note(&call->warner, "no marker ran, so all is section 0; --marker names another");
}

static bool run(struct invocation *call, struct error *error)
{
    size_t count = call->operands.count, failures = 0;
    if (count == 0)
        return invocation_lacks_trace(call, error);
    struct section_table sections = {0};
    bool done = invocation_open_output(call, call->output_path, error), is_whole = true;
    // One bad trace does not cost the others.
    for (size_t i = 0; done && i < count; i++) {
        is_whole = add_file(call, call->operands.items[i], &sections, error);
        done = is_whole || !error->is_no_memory;
        if (done && !is_whole && count > 1) {
            console_fail(error);
            failures++;
        }
    }
    if (done && sections.rows.count > 0) {
        done = sections_show(&sections, call->form, &call->output, error) &&
               output_flush(&call->output, error);
        note_lack_of_markers(call, &sections);
    } else if (done && failures == count) {
        done = error_set(error, "none of the %zu files could be read", count);
    }
    if (failures > 0)
        call->status = STATUS_ERROR;
    sections_free(&sections);
    return done && (is_whole || count > 1);
}

const struct command sections_command = {
    .name = "sections",
    .summary = "figures for each stretch between two markers, on each hart",
    .operands = "[ELF]... TRACE...",
    .description =
        "Divides each hart's run at its reads of mcycle, and counts the instructions,\n"
        "cycles, loads and stores of each section. A raw Snitch trace also has the\n"
        "metrics of gen_trace.py, in CSV and JSON. For several harts it shows how evenly\n"
        "they were loaded. Other commands take --section N.\n\n"
        "  tracegloss sections logs/trace_hart_*.dasm\n"
        "  tracegloss sections fw.elf trace.log --marker control_step -f csv\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_ELF | TAKES_MANY,
    .serves = CONTENT_INSTRUCTIONS,
    .run = run,
};
