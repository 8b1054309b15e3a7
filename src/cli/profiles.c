#include "cli/profiles.h"

#include "analysis/merge/profile_file.h"
#include "cli/options.h"
#include "cli/two_builds.h"

#include <sys/stat.h>
#include <unistd.h>

uint64_t given_max_paths = DEFAULT_MAX_PATHS;

struct merge_options invocation_merge_options(const struct invocation *call,
                                              const struct strings *files, struct program *program,
                                              const struct profile_detail *detail)
{
    struct merge_options options = {
        .paths = files->items,
        .count = files->count,
        .each = {call->trace_options, &call->run_options, .serves = call->command->serves},
        .jobs = shared_options.jobs ? shared_options.jobs : console_processors(),
        .blank_program = call->blank_program,
        .failures = console_warner,
    };
    options.each.trace.program = program;
    options.each.detail = detail ? *detail : (struct profile_detail){.needs_only_functions = true};
    options.each.detail.max_paths = given_max_paths;
    if (!call->quiet)
        options.each.trace.progress = console_progress();
    return options;
}

// A damaged trace is shown up to its fault, as other commands do.
static struct profile *read_one_trace(struct invocation *call, struct input *input,
                                      const struct profile_options *options, struct error *error)
{
    struct profile_outcome outcome;
    struct profile *profile = profile_of_trace(input, options, &outcome, error);
    console_end_progress();
    if (profile && outcome.found_nothing)
        call->status = STATUS_NO;
    if (profile && outcome.is_damaged)
        call->damage = outcome.damage;
    return profile;
}

static struct profile *sum_files(struct invocation *call, const struct merge_options *options,
                                 struct error *error)
{
    if (options->count > 1)
        warn_of_two_builds(options->each.trace.program, "sum the traces of each by themselves",
                           &options->each.trace.warner);
    struct merge_outcome outcome;
    struct profile *profile = merge_files(options, &outcome, error);
    console_end_progress();
    if (!profile)
        return NULL;
    if (outcome.left_out > 0)
        warner_format(&options->failures, "", "the result leaves out %zu of the %zu files",
                      outcome.left_out, options->count);
    if (outcome.found_nothing)
        call->status = STATUS_NO;
    call->lacks_files |= outcome.left_out > 0;
    return profile;
}

struct profile *invocation_read_profile(struct invocation *call,
                                        const struct merge_options *options, struct error *error)
{
    if (options->count == 0) {
        invocation_lacks_trace(call, error);
        return NULL;
    }
    if (options->count > 1)
        return sum_files(call, options, error);
    struct merge_options only = *options;
    if (!only.opened && !(only.opened = input_open(only.paths[0], error)))
        return NULL;
    return profile_file_is_pprof(only.opened)
               ? sum_files(call, &only, error)
               : read_one_trace(call, only.opened, &only.each, error);
}

struct profile *invocation_profile(struct invocation *call, const struct strings *files,
                                   struct program *program, const struct profile_detail *detail,
                                   struct error *error)
{
    struct merge_options options = invocation_merge_options(call, files, program, detail);
    return invocation_read_profile(call, &options, error);
}

bool invocation_finish(struct invocation *call, struct error *error)
{
    if (call->lacks_files)
        call->status = STATUS_ERROR;
    if (!output_flush(&call->output, error) || !program_check_names(call->blank_program, error) ||
        (call->program && !program_check_names(call->program, error)))
        return false;
    if (!*call->damage.message)
        return true;
    *error = call->damage;
    return false;
}

// Looking into a pipe would consume it.
static bool is_profile_file(const char *path)
{
    struct stat status;
    struct error ignored;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct input *input = input_open(path, &ignored);
    bool is_pprof = input && profile_file_is_pprof(input);
    input_close(input);
    return is_pprof;
}

bool files_are_profiles(const struct strings *files)
{
    for (size_t i = 0; i < files->count; i++) {
        if (!is_profile_file(files->items[i]))
            return false;
    }
    return true;
}

bool invocation_require_one_trace(const struct invocation *call, const char *view,
                                  const char *alternative, struct error *error)
{
    const struct strings *files = &call->operands;
    if (files->count == 0)
        return invocation_lacks_trace(call, error);
    for (size_t i = 0; i < files->count; i++) {
        // A misspelt ELF file is the likelier cause.
        if (strcmp(files->items[i], "-") != 0 && access(files->items[i], R_OK) != 0)
            return error_system(error, files->items[i]);
    }
    if (files->count > 1)
        return error_set(error,
                         "%s follows one run in order of time, but %zu files are given; %s "
                         "takes many",
                         view, files->count, alternative);
    return !is_profile_file(files->items[0]) ||
           error_set(error, "%s: a pprof file has no order of time, which %s needs; %s takes it",
                     files->items[0], view, alternative);
}
