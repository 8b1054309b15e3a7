// Turns a sum into a profile, in a way that does not depend on the order of its addends.
#include "analysis/merge/saved_profile.h"
#include "analysis/profile/prune.h"

#include <stdlib.h>

// `list` stays NULL for an empty set.
static bool list_set(struct provenance *provenance, struct names *set, const char **list)
{
    struct buffer joined = {0};
    array_sort(&set->list, names_compare);
    for (size_t i = 0; i < set->list.count; i++)
        buffer_printf(&joined, "%s%s", i ? ", " : "", set->list.items[i].start);
    bool done = !joined.failed && (set->list.count == 0 ||
                                   (*list = provenance_keep(provenance, buffer_text(&joined))));
    buffer_free(&joined);
    return done;
}

static void drop_missing_clocks(struct profile_sum *sum)
{
    struct saved_profile *saved = &sum->saved;
    // Each format of instructions has its own unit of time. That of call logs is the nanosecond.
    if (sum->formats.list.count > 1 && !(saved->content & CONTENT_CALLS))
        saved->provenance.missing_clocks |= CONTENT_TIME;
    if (!(saved->content & saved->provenance.missing_clocks))
        return;
    saved->content &= ~saved->provenance.missing_clocks;
    profile_data_drop_clocks(&saved->data, saved->content);
}

struct numbered_image {
    struct image_record record;
    uint32_t number;
};

static int compare_images(const void *left, const void *right)
{
    const struct image_record *a = left, *b = right;
    int order = strcmp(a->image.path, b->image.path);
    order = order ? order : compare_optional_strings(a->image.overlay, b->image.overlay);
    order = order ? order : COMPARE(a->build.checksum, b->build.checksum);
    order = order ? order : COMPARE(a->build.id.length, b->build.id.length);
    order = order ? order : memcmp(a->build.id.start, b->build.id.start, a->build.id.length);
    return order ? order : COMPARE(a->image.bias, b->image.bias);
}

// The images that the runs have found are in the order in which they were added.
static bool sort_found_images(struct profile_sum *sum)
{
    struct provenance *provenance = &sum->saved.provenance;
    size_t first = sum->given_images, count = provenance->images.count;
    while (first < count && provenance_requires_image(provenance, first))
        first++;
    if (first + 1 >= count)
        return true;
    struct numbered_image *images = calloc(count, sizeof *images);
    uint32_t *numbers = calloc(count + 1, sizeof *numbers);
    bool done = images && numbers;
    for (uint32_t i = 0; done && i < count; i++)
        images[i] = (struct numbered_image){provenance->images.items[i], i + 1};
    if (done)
        qsort(images + first, count - first, sizeof *images, compare_images);
    for (uint32_t i = 0; done && i < count; i++) {
        provenance->images.items[i] = images[i].record;
        numbers[images[i].number] = i + 1;
    }
    for (size_t i = 0; done && i < sum->saved.functions.count; i++)
        sum->saved.functions.items[i].image = numbers[sum->saved.functions.items[i].image];
    free(images);
    free(numbers);
    return done;
}

// An image may have been moved aside for another.
static void note_placement(struct profile *profile)
{
    for (size_t i = 0; i < profile->provenance.images.count; i++) {
        const struct image *placed = program_image(profile->code->program, i);
        profile->provenance.images.items[i].image.bias = placed->bias;
        profile->provenance.images.items[i].image.shift = placed->shift;
    }
}

struct profile *profile_sum_finish(struct profile_sum *sum, struct error *error)
{
    struct saved_profile *saved = &sum->saved;
    struct provenance *provenance = &saved->provenance;
    names_free(&sum->site_keys); // early, since loading needs memory too
    drop_missing_clocks(sum);
    provenance->formats = "";
    if (!list_set(provenance, &sum->formats, &provenance->formats) ||
        !list_set(provenance, &sum->stack_hints, &provenance->stack_hints) ||
        !sort_found_images(sum)) {
        error_no_memory(error);
        return NULL;
    }
    struct profile *profile = profile_load_code(saved, sum->program, error);
    if (!profile)
        return NULL;
    profile->provenance = *provenance;
    profile->data = saved->data;
    saved->provenance = (struct provenance){0};
    saved->data = (struct profile_data){0};
    note_placement(profile);
    struct path_budget budget = path_budget_of(&sum->detail);
    bool prunes =
        sum->detail.paths != PATHS_NONE && path_tree_exceeds(&profile->data.paths, budget);
    if ((!prunes || profile_prune(profile, &sum->detail, budget, error)) &&
        profile_canonicalize(profile, error))
        return profile;
    profile_free(profile);
    return NULL;
}
