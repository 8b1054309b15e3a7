#include "analysis/profile/trace_profile.h"

// A trace is known to have a clock once that has advanced, which it cannot in a single instruction.
static unsigned missing_clocks(const struct profile *profile)
{
    bool is_log = profile->content & CONTENT_CALLS;
    uint64_t calls = 0;
    for (size_t i = 0; is_log && i < profile->nodes.count; i++)
        calls += profile->nodes.items[i]->calls;
    bool has_run = calls > 0 || profile->total.instructions > 1;
    return has_run ? (CONTENT_CYCLES | CONTENT_TIME) & ~profile->content : 0;
}

static bool add_provenance(struct profile *profile, const struct run *run, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    profile->provenance = (struct provenance){
        .runs = 1,
        .name = run->program ? NULL : basename(facts->input->name),
        .formats = facts->format->name,
        .missing_clocks = missing_clocks(profile),
        .nests_traps = run->stack_options.nests_traps,
        .drops_tail_callers = run->stack_options.drops_tail_callers,
    };
    return provenance_list_images(&profile->provenance, run->program) || error_no_memory(error);
}

static struct profile *record_run(struct run *run, const struct profile_options *options,
                                  struct error *error)
{
    struct profile *profile = profile_of_run(run, options->needs, options->watcher, error);
    if (profile && !add_provenance(profile, run, error)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

struct profile *profile_of_trace_for_sum(struct input *input, const struct profile_options *options,
                                         struct profile_outcome *outcome, struct error *error)
{
    *outcome = (struct profile_outcome){0};
    struct trace_options reading = options->trace;
    if (reading.program && !(reading.program = program_fork(reading.program, error))) {
        input_close(input);
        return NULL;
    }
    struct run run;
    struct profile *profile = NULL;
    if (run_open_input(&run, input, &reading, options->run, error) &&
        run_require(&run, options->serves, error) && (profile = record_run(&run, options, error))) {
        profile->own_program = reading.program;
        outcome->is_damaged = !run_finish(&run, &outcome->damage);
        outcome->found_nothing = run.found_nothing;
    }
    run_close(&run);
    if (!profile)
        program_free(reading.program);
    return profile;
}

struct profile *profile_of_trace(struct input *input, const struct profile_options *options,
                                 struct profile_outcome *outcome, struct error *error)
{
    struct profile *profile = profile_of_trace_for_sum(input, options, outcome, error);
    if (!profile || !profile_canonicalize(profile, error)) {
        profile_free(profile);
        return NULL;
    }
    provenance_identify_builds(&profile->provenance);
    return profile;
}
