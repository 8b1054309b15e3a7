#include "analysis/profile/trace_profile.h"

// A trace is known to have a clock once that has advanced, which it cannot in a single instruction.
static unsigned missing_clocks(const struct profile *profile)
{
    bool has_run = profile->content & CONTENT_CALLS
                       ? profile_data_calls(&profile->data) > 0
                       : profile_data_total(&profile->data).instructions > 1;
    return has_run ? (CONTENT_CYCLES | CONTENT_TIME) & ~profile->content : 0;
}

static bool add_provenance(struct profile *profile, const struct run *run,
                           const struct run_options *options)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    struct provenance *provenance = &profile->provenance;
    provenance->runs = 1;
    provenance->formats = facts->format->name;
    provenance->missing_clocks = missing_clocks(profile);
    provenance->cut_runs = facts->was_cut;
    if (!provenance_list_images(provenance, run->program))
        return false;
    if (provenance->images.count == 0 &&
        !(provenance->name = provenance_keep(provenance, text_of(basename(facts->input->name)))))
        return false;
    return provenance_note_options(provenance, options);
}

static struct profile *record_run(struct run *run, const struct profile_options *options,
                                  struct error *error)
{
    struct profile *profile = profile_of_run(run, &options->detail, options->watcher, error);
    if (profile && !add_provenance(profile, run, options->run)) {
        profile_free(profile);
        error_no_memory(error);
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
    provenance_identify_builds(&profile->provenance, 0);
    return profile;
}
