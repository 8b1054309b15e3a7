#include "analysis/run/run.h"

#include "analysis/run/bias.h"

bool run_open(struct run *run, const char *path, const struct trace_options *options,
              const struct region_options *region, struct error *error)
{
    return run_open_input(run, input_open(path, error), options, region, error);
}

bool run_open_input(struct run *run, struct input *input, const struct trace_options *options,
                    const struct region_options *region, struct error *error)
{
    *run = (struct run){.program = options->program, .warner = options->warner};
    run->trace = trace_open(input, options, error);
    if (!run->trace)
        return false;
    if (run->program && !(bias_place_images(run->program, run->trace, &run->warner, error) &&
                          (run->elf_match = elf_match_create(run->program, error))))
        return false;
    if (!region_is_wanted(region))
        return true;
    run->region = region_create(region, run->trace, run->program, error);
    return run->region != NULL;
}

void run_close(struct run *run)
{
    region_free(run->region);
    elf_match_free(run->elf_match);
    trace_close(run->trace);
    *run = (struct run){0};
}

static const char *advice_for(unsigned content)
{
    if (content & CONTENT_MEMORY)
        return "memory accesses; Spike records them with --log-commits, QEMU with its execlog "
               "plugin or, for RISC-V, with single steps and -d in_asm,exec,nochain,cpu";
    if (content & CONTENT_CALLS)
        return "order of execution; record an instruction trace, or use 'tracegloss record'";
    return "instructions; Spike records them with -l, QEMU with -d in_asm,exec,nochain";
}

bool run_require(const struct run *run, unsigned content, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    return content == 0 || (facts->supplies & content) ||
           error_set(error, "%s: this trace (format '%s') has no %s", facts->input->name,
                     facts->format->name, advice_for(content));
}

struct selection {
    struct run *run;
    const struct view *view;
};

static bool select_and_consume(void *context, struct batch *batch, struct error *error)
{
    const struct selection *selection = context;
    const struct view *view = selection->view;
    struct run *run = selection->run;
    return (!run->elf_match || elf_match_consume(run->elf_match, batch, error)) &&
           (!run->region || region_apply(run->region, batch, error)) &&
           (!view->consume || view->consume(view->context, batch, error));
}

static void format_selected(const void *context, struct batch *batch)
{
    const struct view *view = ((const struct selection *)context)->view;
    if (view->format)
        view->format(view->context, batch);
}

bool run_read(struct run *run, const struct view *view, struct error *error)
{
    struct selection selection = {run, view};
    struct view selecting = {
        .needs = view->needs | (run->elf_match ? ELF_MATCH_NEEDS : 0) |
                 (run->region ? region_needs(run->region) : 0),
        .context = &selection,
        .consume = select_and_consume,
        .format = format_selected,
        .output = view->output,
    };
    return trace_read(run->trace, &selecting, error);
}

bool run_finish(struct run *run, struct error *error)
{
    if (run->elf_match)
        elf_match_report(run->elf_match, trace_facts(run->trace)->input->name, &run->warner);
    run->found_nothing = run->region && !region_finish(run->region, &run->warner);
    return trace_finish(run->trace, error) &&
           (!run->program || program_check_names(run->program, error));
}
