#include "views/info.h"
#include "analysis/merge/profile_file.h"
#include "cli/command.h"
#include "views/jit/info.h"

enum {
    FORM_TEXT,
    FORM_JSON
};

static const char *const forms[] = {[FORM_TEXT] = "text", [FORM_JSON] = "json", NULL};

// Takes over the input.
static bool show_trace(struct invocation *call, struct input *input, struct error *error)
{
    struct trace_options options = call->trace_options;
    if (!call->quiet)
        options.progress = console_progress();
    struct settings_request request = {0};
    options.settings.request = &request;
    const char *name = input_facts(input)->name;
    struct run run;
    struct event_counts counts;
    bool done = run_open_input(&run, input, &options, &call->run_options, error) &&
                event_counts_take(&run, &counts, error);
    console_end_progress();
    if (done)
        (call->form == FORM_JSON ? info_add_json : info_add_text)(&call->output.buffer, &run,
                                                                  &counts);
    else if (request.format && call->form == FORM_JSON)
        info_add_request_json(&call->output.buffer, name, options.settings);
    else if (request.format)
        info_add_request_text(&call->output.buffer, name, options.settings, error);
    done =
        request.format || (done && output_flush(&call->output, error) && run_finish(&run, error));
    buffer_free(&request.options);
    if (run.found_nothing)
        call->status = STATUS_NO;
    run_close(&run);
    return done;
}

static bool show_part(struct invocation *call, struct input *input, struct error *error)
{
    const struct input_facts *facts = input_facts(input);
    if (region_is_wanted(&call->run_options.region))
        return error_set(error, "%s: a pprof file has no order of execution, and so no regions",
                         facts->name);
    struct saved_profile part = {0};
    bool done = profile_file_read(&part, input, error);
    if (done)
        (call->form == FORM_JSON ? info_add_profile_file_json : info_add_profile_file_text)(
            &call->output.buffer, facts, &part, call->program);
    saved_profile_free(&part);
    return done;
}

static bool show_jit_log(struct invocation *call, struct input *input, struct error *error)
{
    struct jit_options options = {.strict = call->trace_options.strict, .warner = call->warner};
    return jit_info_add(&call->output.buffer, input, call->form == FORM_JSON, &options, error);
}

static bool show_file(struct invocation *call, const char *path, struct error *error)
{
    struct input *input = input_open(path, error);
    if (!input)
        return false;
    bool is_part = profile_file_is_pprof(input);
    if (!is_part && !jit_is_log(input))
        return show_trace(call, input, error);
    bool done = (is_part ? show_part : show_jit_log)(call, input, error);
    input_close(input);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return invocation_lacks_trace(call, error);
    bool done = invocation_open_output(call, call->output_path, error);
    for (size_t i = 0; done && i < call->operands.count; i++) {
        if (i > 0 && call->form == FORM_TEXT)
            buffer_add_char(&call->output.buffer, '\n');
        done = show_file(call, call->operands.items[i], error);
    }
    return done;
}

const struct command info_command = {
    .name = "info",
    .summary = "what a file is and holds, and whether the ELF fits it",
    .operands = "[ELF]... TRACE...",
    .description =
        "Reads each trace to its end, and tells its format, what it records and how much\n"
        "of it. It knows the pprof files of export, and PyPy's JIT logs. In json, what a\n"
        "file cannot tell is null.\n"
        "\n"
        "  tracegloss info prog.elf trace.log\n"
        "  tracegloss info -f json trace.log.zst\n",
    .forms = forms,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_ANY_ELF,
    .run = run,
};
