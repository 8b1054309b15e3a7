#include "analysis/run/run.h"

bool run_open(struct run *run, const char *path, const struct trace_options *reading,
              const struct run_options *options, struct error *error)
{
    return run_open_input(run, input_open(path, error), reading, options, error);
}

bool run_open_input(struct run *run, struct input *input, const struct trace_options *reading,
                    const struct run_options *options, struct error *error)
{
    *run = (struct run){.program = reading->program,
                        .stack_options = options->stacks,
                        .warner = reading->warner,
                        .options = *options};
    run->trace = trace_open(input, reading, error);
    if (!run->trace)
        return false;
    run->stack_options.habits = trace_facts(run->trace)->habits;
    run->stack_options.shows_all_traps = trace_facts(run->trace)->shows.traps == SHOWS_ALL;
    if (!run_images_open(&run->images, run->program, run->trace, &run->warner, error))
        return false;
    run->elf_match = run->images.elf_match;
    if (!region_is_wanted(&options->region))
        return true;
    run->region = region_create(&options->region, run->trace, run->program, error);
    // The place may be in a library that the run loads later.
    if (!run->region && !error->is_no_memory && run_images_find_more(&run->images, run->trace))
        run->region = region_create(&options->region, run->trace, run->program, error);
    return run->region != NULL;
}

void run_close(struct run *run)
{
    stacks_free(run->stacks);
    if (run->owns_code)
        code_free(run->code);
    region_free(run->region);
    run_images_close(&run->images);
    trace_close(run->trace);
    *run = (struct run){0};
}

bool run_require(const struct run *run, unsigned content, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    return content == 0 || (facts->supplies & content) ||
           error_set(error, "%s: this trace (format '%s') has no %s", facts->input->name,
                     facts->format->name, formats_advice_for(content));
}

struct code *run_code(struct run *run, struct error *error)
{
    if (!run->code) {
        run->code = code_create(run->program, trace_facts(run->trace)->isa, error);
        run->owns_code = true;
        if (run->code)
            run->code->names = trace_facts(run->trace)->names;
    }
    return run->code;
}

struct code *run_take_code(struct run *run, struct error *error)
{
    struct code *code = run_code(run, error);
    run->owns_code = false;
    return code;
}

struct stacks *run_start_stacks(struct run *run, const struct stack_listener *listener,
                                struct error *error)
{
    const struct stack_gate *gate = run->region ? region_gate(run->region) : NULL;
    if (run_code(run, error))
        run->stacks = stacks_create(run->code, &run->stack_options, listener, gate, error);
    return run->stacks;
}

bool run_finish(struct run *run, struct error *error)
{
    run_images_report(&run->images);
    run->found_nothing = run->region && !region_finish(run->region, &run->warner);
    return trace_finish(run->trace, error) &&
           (!run->program || program_check_names(run->program, error));
}
