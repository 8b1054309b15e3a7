#include "analysis/merge/merge_input.h"

#include "analysis/merge/profile_file.h"

#include <stdlib.h>

static enum merge_input_state read_trace(struct merge_input *addend, struct input *input,
                                         const struct profile_options *options, struct error *error)
{
    struct profile_outcome outcome;
    struct profile *profile = profile_of_trace_for_sum(input, options, &outcome, error);
    if (!profile)
        return MERGE_INPUT_UNUSABLE;
    if (outcome.is_damaged)
        *error = outcome.damage;
    addend->found_nothing = outcome.found_nothing;
    addend->saved.provenance = profile->provenance;
    profile->provenance = (struct provenance){0};
    bool done = !outcome.is_damaged && profile_save(&addend->saved, profile, false, error);
    // The tree is most of the memory, so it is freed before the sum grows.
    addend->code = profile->code;
    addend->program = profile->own_program;
    profile->code = NULL;
    profile->own_program = NULL;
    profile_free(profile);
    return done ? MERGE_INPUT_WHOLE : MERGE_INPUT_UNUSABLE;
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

// Puts the saved images in the order of those given. False if they are other builds.
static bool match_images(struct saved_profile *saved, const struct provenance *given)
{
    const struct image_record *images = saved->provenance.images.items;
    size_t count = given->images.count;
    if (saved->provenance.images.count != count)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t k = i;
        while (k < count && !build_equals(&images[k].build, &given->images.items[i].build))
            k++;
        if (k == count)
            return false;
        if (k != i)
            swap_images(saved, i, k);
    }
    return true;
}

static bool check_images(struct saved_profile *saved, const char *name,
                         const struct provenance *given, struct error *error)
{
    if (given->images.count == 0 || match_images(saved, given))
        return true;
    struct buffer both = {0};
    describe_builds(&saved->provenance, true, &both);
    buffer_add(&both, ", not from ");
    describe_builds(given, true, &both);
    error_format(error, "%s: it is of another build: it was made from %.*s", name,
                 TEXT_ARGUMENTS(buffer_text(&both)));
    buffer_free(&both);
    return false;
}

static bool check_options(const struct saved_profile *saved, const char *name,
                          const struct profile_options *options, struct error *error)
{
    const struct provenance *provenance = &saved->provenance;
    const char *lacking =
        options->run->stacks.nests_traps && !provenance->nests_traps ? "--nest-traps"
        : options->run->stacks.drops_tail_callers && !provenance->drops_tail_callers
            ? "--drop-tail-callers"
            : NULL;
    if (lacking)
        return error_set(error, "%s: it was exported without %s, which cannot be applied now", name,
                         lacking);
    return (saved->content & options->serves) ||
           error_set(error, "%s: this profile holds %s, which this command cannot use", name,
                     profile_file_kind_name(saved->content));
}

static bool holds_nothing(const struct saved_profile *saved)
{
    for (size_t i = 0; i < saved->nodes.count; i++) {
        if (saved->nodes.items[i].calls > 0)
            return false;
    }
    return saved->leaves.count == 0;
}

static enum merge_input_state read_profile_file(struct merge_input *addend, struct input *input,
                                                const struct profile_options *options,
                                                const struct provenance *given, struct error *error)
{
    struct saved_profile *saved = &addend->saved;
    const char *name = input_facts(input)->name;
    if (!profile_file_read(saved, input, error))
        return MERGE_INPUT_UNUSABLE;
    if (region_is_wanted(&options->run->region)) {
        error_format(error,
                     "%s: a pprof file has no order of execution, so --from, --to, --inside and "
                     "--hart do not apply; give them when exporting it",
                     name);
        return MERGE_INPUT_REFUSED;
    }
    if (!check_images(saved, name, given, error) || !check_options(saved, name, options, error))
        return MERGE_INPUT_UNUSABLE;
    addend->found_nothing = holds_nothing(saved);
    if (addend->found_nothing)
        warner_send(&options->trace.warner,
                    "%s: the profile is empty; was its region never reached?", name);
    return MERGE_INPUT_WHOLE;
}

enum merge_input_state merge_input_read(struct merge_input *addend, struct input *input,
                                        const struct profile_options *options,
                                        const struct provenance *given, struct error *error)
{
    if (!input)
        return MERGE_INPUT_UNUSABLE;
    if (!profile_file_is_pprof(input))
        return read_trace(addend, input, options, error);
    enum merge_input_state state = read_profile_file(addend, input, options, given, error);
    input_close(input);
    return state;
}

void merge_input_free(struct merge_input *addend)
{
    saved_profile_free(&addend->saved);
    code_free(addend->code);
    program_free(addend->program);
}

void merge_input_describe(const struct merge_input *addend, bool has_program, struct buffer *buffer)
{
    const struct provenance *provenance = &addend->saved.provenance;
    buffer_add(buffer, profile_file_kind_name(addend->saved.content));
    if (!has_program) {
        buffer_add(buffer, provenance->images.count ? " of the build with " : " with ");
        describe_builds(provenance, false, buffer);
    }
    buffer_add(buffer, provenance->nests_traps ? ", with --nest-traps" : "");
    buffer_add(buffer, provenance->drops_tail_callers ? ", with --drop-tail-callers" : "");
}
