#include "analysis/merge/merge_input.h"

#include "analysis/merge/profile_file.h"

#include <stdlib.h>

// A clock shows itself only by running, which it cannot in a single instruction.
static unsigned missing_clocks(const struct profile *profile)
{
    bool is_log = profile->content & CONTENT_CALLS;
    uint64_t calls = 0;
    for (size_t i = 0; is_log && i < profile->nodes.count; i++)
        calls += profile->nodes.items[i]->calls;
    bool has_run = calls > 0 || profile->total.instructions > 1;
    return has_run ? (CONTENT_CYCLES | CONTENT_TIME) & ~profile->content : 0;
}

static bool record_run(struct merge_input *merge_input, struct run *run,
                       const struct merge_terms *terms, struct error *error)
{
    struct profile *profile = profile_of_run(run, terms->needs, error);
    if (!profile)
        return false;
    const struct trace_facts *facts = trace_facts(run->trace);
    struct provenance *provenance = &merge_input->saved.provenance;
    *provenance = (struct provenance){
        .runs = 1,
        .name = run->program ? NULL : basename(facts->input->name),
        .formats = facts->format->name,
        .missing_clocks = missing_clocks(profile),
        .nests_traps = terms->run->stacks.nests_traps,
        .drops_tail_callers = terms->run->stacks.drops_tail_callers,
    };
    bool done = (saved_profile_list_images(&merge_input->saved, run->program, false) ||
                 error_no_memory(error)) &&
                profile_save(&merge_input->saved, profile, false, error);
    // The tree is most of the memory, and goes before the sum grows.
    merge_input->code = profile->code;
    profile->code = NULL;
    profile_free(profile);
    return done;
}

static enum merge_input_state read_trace(struct merge_input *merge_input, struct input *input,
                                         const struct merge_terms *terms, struct error *error)
{
    struct trace_options options = terms->trace;
    if (options.program &&
        !(options.program = merge_input->program = program_fork(options.program, error))) {
        input_close(input);
        return MERGE_INPUT_NONE;
    }
    struct run run;
    enum merge_input_state state = MERGE_INPUT_NONE;
    if (run_open_input(&run, input, &options, terms->run, error) &&
        run_require(&run, terms->serves, error) && record_run(merge_input, &run, terms, error))
        state = run_finish(&run, error) ? MERGE_INPUT_WHOLE : MERGE_INPUT_DAMAGED;
    merge_input->found_nothing = run.found_nothing;
    run_close(&run);
    return state;
}

static void describe_builds(const struct provenance *provenance, bool with_paths,
                            struct buffer *buffer)
{
    for (size_t i = 0; i < provenance->images.count; i++) {
        const struct image_record *record = &provenance->images.items[i];
        buffer_add(buffer, i > 0 ? " and " : "");
        if (with_paths)
            buffer_printf(buffer, "%s with ", record->image.path);
        build_describe(&record->build, buffer);
    }
    buffer_add(buffer, provenance->images.count ? "" : "no ELF file");
}

static void swap_images(struct saved_profile *saved, uint32_t a, uint32_t b)
{
    struct image_record *images = saved->provenance.images.items, first = images[a];
    images[a] = images[b];
    images[b] = first;
    for (size_t i = 0; i < saved->functions.count; i++) {
        uint32_t *image = &saved->functions.items[i].image;
        *image = *image == a + 1 ? b + 1 : *image == b + 1 ? a + 1 : *image;
    }
}

// Puts the part's images in the order of those given. False if they are not the same.
static bool match_images(struct saved_profile *part, const struct provenance *given)
{
    const struct image_record *images = part->provenance.images.items;
    size_t count = given->images.count;
    if (part->provenance.images.count != count)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t k = i;
        while (k < count && !build_equals(&images[k].build, &given->images.items[i].build))
            k++;
        if (k == count)
            return false;
        if (k != i)
            swap_images(part, i, k);
    }
    return true;
}

static bool check_images(struct saved_profile *part, const char *name,
                         const struct provenance *given, struct error *error)
{
    if (given->images.count == 0 || match_images(part, given))
        return true;
    struct buffer both = {0};
    describe_builds(&part->provenance, true, &both);
    buffer_add(&both, ", not from ");
    describe_builds(given, true, &both);
    error_format(error, "%s: it is of another build: it was made from %.*s", name,
                 TEXT_ARGUMENTS(buffer_text(&both)));
    buffer_free(&both);
    return false;
}

static bool check_terms(const struct saved_profile *part, const char *name,
                        const struct merge_terms *terms, struct error *error)
{
    const struct provenance *provenance = &part->provenance;
    const char *lacking = terms->run->stacks.nests_traps && !provenance->nests_traps
                              ? "--nest-traps"
                          : terms->run->stacks.drops_tail_callers && !provenance->drops_tail_callers
                              ? "--drop-tail-callers"
                              : NULL;
    if (lacking)
        return error_set(error, "%s: it was exported without %s, which cannot be applied now", name,
                         lacking);
    return (part->content & terms->serves) ||
           error_set(error, "%s: this profile holds %s, which this command cannot use", name,
                     profile_file_kind_name(part->content));
}

static bool holds_nothing(const struct saved_profile *part)
{
    for (size_t i = 0; i < part->nodes.count; i++) {
        if (part->nodes.items[i].calls > 0)
            return false;
    }
    return part->leaves.count == 0;
}

static enum merge_input_state read_part(struct merge_input *merge_input, struct input *input,
                                        const struct merge_terms *terms,
                                        const struct provenance *given, struct error *error)
{
    struct saved_profile *part = &merge_input->saved;
    const char *name = input_facts(input)->name;
    if (!profile_file_read(part, input, error))
        return MERGE_INPUT_NONE;
    if (region_is_wanted(&terms->run->region)) {
        error_format(error,
                     "%s: a pprof file has no order of execution, so --from, --to, --inside and "
                     "--hart do not apply; give them when exporting it",
                     name);
        return MERGE_INPUT_REFUSED;
    }
    if (!check_images(part, name, given, error) || !check_terms(part, name, terms, error))
        return MERGE_INPUT_NONE;
    merge_input->found_nothing = holds_nothing(part);
    if (merge_input->found_nothing)
        warner_send(&terms->trace.warner, "%s: the profile is empty; was its region never reached?",
                    name);
    return MERGE_INPUT_WHOLE;
}

enum merge_input_state merge_input_read(struct merge_input *merge_input, struct input *input,
                                        const struct merge_terms *terms,
                                        const struct provenance *given, struct error *error)
{
    if (!input)
        return MERGE_INPUT_NONE;
    if (!profile_file_is_pprof(input))
        return read_trace(merge_input, input, terms, error);
    enum merge_input_state state = read_part(merge_input, input, terms, given, error);
    input_close(input);
    return state;
}

void merge_input_free(struct merge_input *merge_input)
{
    saved_profile_free(&merge_input->saved);
    code_free(merge_input->code);
    program_free(merge_input->program);
}

void merge_input_describe(const struct merge_input *merge_input, bool has_program,
                          struct buffer *buffer)
{
    const struct provenance *provenance = &merge_input->saved.provenance;
    buffer_add(buffer, profile_file_kind_name(merge_input->saved.content));
    if (!has_program) {
        buffer_add(buffer, provenance->images.count ? " of the build with " : " with ");
        describe_builds(provenance, false, buffer);
    }
    buffer_add(buffer, provenance->nests_traps ? ", with --nest-traps" : "");
    buffer_add(buffer, provenance->drops_tail_callers ? ", with --drop-tail-callers" : "");
}
