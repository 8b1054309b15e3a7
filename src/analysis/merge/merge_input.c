#include "analysis/merge/merge_input.h"

#include "analysis/merge/profile_file.h"

#include <stdlib.h>

static enum merge_input_state read_trace(struct merge_input *addend, struct input *input,
                                         struct profile_options options, size_t given_images,
                                         struct error *error)
{
    // The totals of rows are then worked out once, for the sum.
    if (options.detail.groupings)
        options.detail.paths = PATHS_OF_ADDRESSES;
    struct profile_outcome outcome;
    struct profile *profile = profile_of_trace_for_sum(input, &options, &outcome, error);
    if (!profile)
        return MERGE_INPUT_UNUSABLE;
    if (outcome.is_damaged)
        *error = outcome.damage;
    addend->found_nothing = outcome.found_nothing;
    addend->saved.provenance = profile->provenance;
    addend->saved.data = profile->data;
    profile->provenance = (struct provenance){0};
    profile->data = (struct profile_data){0};
    provenance_identify_builds(&addend->saved.provenance, given_images);
    bool done = !outcome.is_damaged && profile_save_code(&addend->saved, profile, false, error);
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
        if (!provenance_requires_image(provenance, i))
            continue;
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

// Puts the given images first among the saved ones, in their order. False if some is not there, or
// the file requires another.
static bool match_images(struct saved_profile *saved, const struct provenance *given)
{
    const struct image_record *images = saved->provenance.images.items;
    size_t count = saved->provenance.images.count;
    for (uint32_t i = 0; i < given->images.count; i++) {
        const struct image_record *wanted = &given->images.items[i];
        uint32_t k = i;
        while (k < count &&
               !(build_equals(&images[k].build, &wanted->build) &&
                 compare_optional_strings(images[k].image.overlay, wanted->image.overlay) == 0))
            k++;
        if (k >= count)
            return false;
        if (k != i)
            swap_images(saved, i, k);
    }
    for (size_t i = given->images.count; i < count; i++) {
        if (!images[i].image.was_found)
            return false;
    }
    return true;
}

// What was pruned has totals for the lines and inlined functions that were known at the time.
static bool check_lines(const struct saved_profile *saved, const char *name,
                        const struct provenance *given, struct error *error)
{
    bool is_pruned = saved->data.tables[TABLE_OF_PRUNED_TOTALS].count > 0;
    for (size_t i = 0; is_pruned && i < given->images.count; i++) {
        const struct image *image = &given->images.items[i].image;
        if (image->has_lines != saved->provenance.images.items[i].image.has_lines)
            return error_set(error,
                             "%s: its paths were pruned %s the line numbers of %s, so its totals "
                             "do not suit that file; leave out the ELF file, or export it again",
                             name, image->has_lines ? "without" : "with", image->path);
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

// A region can be asked for only if it is the one that the file holds.
static bool check_region(const struct provenance *provenance, const char *name,
                         const struct run_options *options, struct error *error)
{
    struct provenance asked = {0};
    bool done = provenance_note_options(&asked, options) || error_no_memory(error);
    if (done && asked.region && compare_optional_strings(asked.region, provenance->region) != 0)
        done = error_set(error,
                         "%s: a pprof file has no order of execution, so --from, --to, --inside, "
                         "--hart and --task do not apply; give them when exporting it%s%s",
                         name, provenance->region ? ". This one was exported with " : "",
                         provenance->region ? provenance->region : "");
    provenance_free(&asked);
    return done;
}

static bool tolerate_losses(const struct provenance *provenance, const char *name,
                            const struct trace_options *options, struct error *error)
{
    struct buffer losses = {0};
    bool is_partial = provenance_describe_losses(provenance, &losses);
    if (is_partial)
        error_format(error, "%s: this profile is partial: when it was made, %.*s", name,
                     TEXT_ARGUMENTS(buffer_text(&losses)));
    if (is_partial && !options->strict)
        warner_send(&options->warner, "%s", error->message);
    buffer_free(&losses);
    return !is_partial || !options->strict;
}

static bool holds_nothing(const struct saved_profile *saved)
{
    return saved->data.tables[TABLE_OF_ADDRESSES].count == 0 &&
           profile_data_calls(&saved->data) == 0;
}

static enum merge_input_state read_profile_file(struct merge_input *addend, struct input *input,
                                                const struct profile_options *options,
                                                const struct provenance *given, struct error *error)
{
    struct saved_profile *saved = &addend->saved;
    const char *name = input_facts(input)->name;
    if (!profile_file_read(saved, input, error))
        return MERGE_INPUT_UNUSABLE;
    if (!check_region(&saved->provenance, name, options->run, error))
        return MERGE_INPUT_REFUSED;
    if (!check_images(saved, name, given, error) || !check_options(saved, name, options, error) ||
        (options->detail.groupings && !check_lines(saved, name, given, error)) ||
        !tolerate_losses(&saved->provenance, name, &options->trace, error))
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
        return read_trace(addend, input, *options, given->images.count, error);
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

void merge_input_describe(const struct merge_input *addend, enum merge_aspect aspect,
                          bool has_program, struct buffer *buffer)
{
    const struct provenance *provenance = &addend->saved.provenance;
    if (aspect == ASPECT_REGION) {
        if (provenance_knows_region(provenance))
            provenance_describe_region(provenance, buffer);
        return;
    }
    buffer_add(buffer, profile_file_kind_name(addend->saved.content));
    if (!has_program) {
        buffer_add(buffer, provenance->images.count ? " of the build with " : " with ");
        describe_builds(provenance, false, buffer);
    }
    buffer_add(buffer, provenance->nests_traps ? ", with --nest-traps" : "");
    buffer_add(buffer, provenance->drops_tail_callers ? ", with --drop-tail-callers" : "");
}
