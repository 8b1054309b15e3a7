// Adds a saved profile to a sum.
//
// Counts add up. Where two profiles describe one thing differently, as when two formats spell one
// instruction, the description that sorts first is kept. So the order of adding does not matter.
#include "analysis/merge/saved_profile.h"
#include "analysis/profile/prune.h"

#include <stdlib.h>

// When memory runs out `failed` is set, and strings and numbers that are given out may be wrong.
struct addition {
    struct profile_sum *sum;
    struct saved_profile *saved; // the sum's
    const struct saved_profile *addend;
    uint32_t *images, *functions, *sites; // row numbers in the sum, by those in the addend
    bool failed;
};

// Either may be NULL. The one that tells more comes first.
static int compare_locations(const struct location *a, const struct location *b)
{
    if (!a || !b)
        return COMPARE(!a, !b);
    int order = COMPARE(b->depth, a->depth);
    for (size_t i = 0; order == 0 && i < a->depth; i++) {
        order = compare_optional_strings(a->frames[i].path, b->frames[i].path);
        order = order ? order : COMPARE(a->frames[i].line, b->frames[i].line);
        order =
            order ? order : compare_optional_strings(a->frames[i].function, b->frames[i].function);
        order = order ? order
                      : compare_optional_strings(a->frames[i].declared_path,
                                                 b->frames[i].declared_path);
        order = order ? order : COMPARE(a->frames[i].declared_line, b->frames[i].declared_line);
    }
    order = order ? order : compare_optional_strings(a->declared_path, b->declared_path);
    order = order ? order : COMPARE(a->declared_line, b->declared_line);
    return order ? order : COMPARE(a->entry, b->entry);
}

static const char *keep_string(struct addition *addition, const char *string)
{
    const char *kept =
        string ? provenance_keep(&addition->saved->provenance, text_of(string)) : NULL;
    addition->failed |= string && !kept;
    return kept;
}

static void offer_string(struct addition *addition, const char **kept, const char *string)
{
    if (compare_optional_strings(string, *kept) < 0)
        *kept = keep_string(addition, string);
}

static void offer_location(struct addition *addition, const struct location **kept,
                           const struct location *location)
{
    if (compare_locations(location, *kept) >= 0)
        return;
    struct arena *storage = &addition->saved->provenance.storage;
    struct frame *frames = arena_allocate(storage, location->depth * sizeof *frames);
    for (size_t i = 0; frames && i < location->depth; i++) {
        const struct frame *frame = &location->frames[i];
        frames[i] = (struct frame){keep_string(addition, frame->function),
                                   keep_string(addition, frame->path), frame->line,
                                   .declared_line = frame->declared_line,
                                   .declared_path = keep_string(addition, frame->declared_path)};
    }
    struct location copy = {.frames = frames,
                            .depth = location->depth,
                            .entry = location->entry,
                            .declared_path = keep_string(addition, location->declared_path),
                            .declared_line = location->declared_line};
    *kept = frames ? arena_copy(storage, &copy, sizeof copy) : NULL;
    addition->failed |= !*kept;
}

// The number of the row with that key. A new key gets the number after the last row.
static uint32_t number_row(struct addition *addition, struct names *keys, const uint64_t *key,
                           size_t size)
{
    size_t index = 0;
    addition->failed |= !names_add(keys, (struct text){(const char *)key, size}, &index);
    return (uint32_t)index + 1;
}

static bool needs_locations(const struct addition *addition, const struct saved_function *function)
{
    return function->image > addition->sum->given_images || saved_is_named_sample(function);
}

static bool add_function(struct addition *addition, size_t index)
{
    const struct saved_function *more = &addition->addend->functions.items[index];
    struct saved_profile *saved = addition->saved;
    const char *name = saved_is_named_sample(more) ? keep_string(addition, more->name) : NULL;
    uint32_t image = addition->images[more->image];
    uint64_t key[] = {(uint64_t)image << 16 | (unsigned)more->kind << 8 | more->is_stub,
                      more->start, (uintptr_t)name};
    uint32_t number = number_row(addition, &addition->sum->function_keys, key, sizeof key);
    struct saved_function fresh = {image, more->kind, more->is_stub, more->start};
    if (addition->failed ||
        (number > saved->functions.count && !array_push(&saved->functions, fresh)))
        return false;
    addition->functions[index + 1] = number;
    struct saved_function *row = &saved->functions.items[number - 1];
    row->size = more->size > row->size ? more->size : row->size;
    offer_string(addition, &row->name, more->name);
    offer_string(addition, &row->folded, more->folded);
    if (needs_locations(addition, row))
        offer_location(addition, &row->head, more->head);
    return true;
}

static bool add_site(struct addition *addition, size_t index)
{
    const struct saved_site *more = &addition->addend->sites.items[index];
    struct saved_profile *saved = addition->saved;
    struct saved_site fresh = {addition->functions[more->function], more->lacks_pc, more->pc};
    bool is_stated = saved_is_named_sample(&saved->functions.items[fresh.function - 1]);
    uint64_t key[] = {(uint64_t)fresh.function << 1 | fresh.lacks_pc, fresh.pc, 0, 0};
    if (is_stated) {
        key[2] = (uintptr_t)keep_string(addition, more->location->frames->path);
        key[3] = more->location->frames->line;
    }
    uint32_t number = number_row(addition, &addition->sum->site_keys, key,
                                 is_stated ? sizeof key : sizeof key / 2);
    if (addition->failed || (number > saved->sites.count && !array_push(&saved->sites, fresh)))
        return false;
    addition->sites[index + 1] = number;
    struct saved_site *row = &saved->sites.items[number - 1];
    offer_string(addition, &row->assembly, more->assembly);
    if (needs_locations(addition, &saved->functions.items[fresh.function - 1]))
        offer_location(addition, &row->location, more->location);
    return true;
}

static bool is_same_image(const struct image_record *a, const struct image_record *b)
{
    return build_equals(&a->build, &b->build) &&
           compare_optional_strings(a->image.overlay, b->image.overlay) == 0;
}

// The index in the sum, or the count of its images if it has none such. One file may have been
// loaded twice, so an image of the sum matches only one of an addend.
static size_t find_image(const struct addition *addition, size_t index)
{
    const struct provenance *provenance = &addition->saved->provenance;
    const struct image_record *more = &addition->addend->provenance.images.items[index];
    if (index < addition->sum->given_images)
        return index;
    size_t at = addition->sum->given_images;
    for (; at < provenance->images.count; at++) {
        bool is_free = is_same_image(&provenance->images.items[at], more);
        for (size_t earlier = 1; is_free && earlier <= index; earlier++)
            is_free = addition->images[earlier] != at + 1;
        if (is_free)
            break;
    }
    return at;
}

static bool add_image(struct addition *addition, size_t index)
{
    const struct image_record *more = &addition->addend->provenance.images.items[index];
    struct provenance *provenance = &addition->saved->provenance;
    size_t at = find_image(addition, index);
    bool is_first = provenance->runs == 0 || at == provenance->images.count;
    if (at == provenance->images.count) {
        struct image_record fresh = *more;
        fresh.image.path = NULL;
        fresh.image.module = NULL;
        fresh.image.overlay = keep_string(addition, more->image.overlay);
        fresh.build.id.start = provenance_keep(provenance, more->build.id);
        fresh.image.build_id = fresh.build.id;
        if (!fresh.build.id.start || !array_push(&provenance->images, fresh))
            return false;
    }
    addition->images[index + 1] = (uint32_t)at + 1;
    struct image *image = &provenance->images.items[at].image;
    if (at >= addition->sum->given_images) {
        offer_string(addition, &image->path, more->image.path);
        image->has_lines |= more->image.has_lines;
        image->code_offset = image->code_offset ? image->code_offset : more->image.code_offset;
    }
    uint64_t bias = more->image.bias - more->image.shift;
    if (is_first || (more->image.placed && (!image->placed || bias < image->bias))) {
        image->placed = more->image.placed;
        image->bias = bias;
        image->shift = 0;
    }
    return true;
}

static bool add_rows(struct addition *addition, size_t count,
                     bool (*add)(struct addition *addition, size_t index))
{
    for (size_t i = 0; i < count; i++) {
        if (!add(addition, i) || addition->failed)
            return false;
    }
    return true;
}

// `list` may be NULL.
static void add_to_set(struct addition *addition, struct names *set, const char *list)
{
    size_t unused;
    for (struct text rest = text_of(list ? list : ""), item; text_take_until(&rest, ',', &item);)
        addition->failed |= !names_add(set, text_trim(item), &unused);
}

static bool add_provenance(struct addition *addition)
{
    struct provenance *provenance = &addition->saved->provenance;
    const struct provenance *more = &addition->addend->provenance;
    if (!add_rows(addition, more->images.count, add_image))
        return false;
    provenance->name = provenance->runs == 0 ? keep_string(addition, more->name) : NULL;
    provenance->runs += more->runs;
    provenance->missing_clocks |= more->missing_clocks;
    provenance->nests_traps = more->nests_traps;
    provenance->drops_tail_callers = more->drops_tail_callers;
    offer_string(addition, &provenance->region, more->region);
    provenance->cut_runs += more->cut_runs;
    provenance->missing_files += more->missing_files;
    provenance->gaps += more->gaps;
    provenance->has_unknown_part |= more->has_unknown_part;
    add_to_set(addition, &addition->sum->formats, more->formats);
    add_to_set(addition, &addition->sum->stack_hints, more->stack_hints);
    return !addition->failed;
}

// False on overflow. No row's count exceeds the total, so checking that is enough.
static bool add_total(struct cost *total, const struct saved_profile *addend)
{
    struct cost more = profile_data_total(&addend->data);
    cost_add(total, more);
    return total->instructions >= more.instructions && total->cycles >= more.cycles &&
           total->time >= more.time;
}

static void add_counts(struct stack_counts *sum, const struct stack_counts *more)
{
    sum->frames += more->frames;
    sum->traps += more->traps;
    sum->inferred_traps += more->inferred_traps;
    sum->unwinds += more->unwinds;
    sum->switches += more->switches;
    sum->guesses += more->guesses;
    sum->sleeps += more->sleeps;
}

// Pruning must know the rows that each site is in, which takes a profile with code.
static bool make_room(struct profile_sum *sum, struct error *error)
{
    struct path_budget budget = path_budget_of(&sum->detail);
    if (!path_tree_exceeds(&sum->saved.data.paths, budget))
        return true;
    struct profile *profile = profile_load_code(&sum->saved, sum->program, error);
    if (!profile)
        return false;
    profile->data = sum->saved.data;
    bool done = profile_prune(profile, &sum->detail,
                              path_budget_with_room(&profile->data.paths, budget), error);
    sum->saved.data = profile->data;
    profile->data = (struct profile_data){0};
    profile_free(profile);
    return done;
}

bool profile_sum_add(struct profile_sum *sum, const struct saved_profile *addend,
                     struct error *error)
{
    if (!add_total(&sum->total, addend))
        return error_set(error, "the runs add up to more than 64 bits can count");
    if (!make_room(sum, error))
        return false;
    sum->saved.content |= addend->content;
    add_counts(&sum->saved.counts, &addend->counts);
    struct addition addition = {sum, &sum->saved, addend};
    addition.images = calloc(addend->provenance.images.count + 1, sizeof(uint32_t));
    addition.functions = calloc(addend->functions.count + 1, sizeof(uint32_t));
    addition.sites = calloc(addend->sites.count + 1, sizeof(uint32_t));
    struct renumbering numbers = {addition.functions, addition.sites};
    bool done = addition.images && addition.functions && addition.sites &&
                add_provenance(&addition) &&
                add_rows(&addition, addend->functions.count, add_function) &&
                add_rows(&addition, addend->sites.count, add_site) &&
                profile_data_add_tables(&sum->saved.data, &addend->data, numbers) &&
                (!profile_detail_needs_tree(&sum->detail) ||
                 path_tree_add(&sum->saved.data.paths, &addend->data.paths, numbers));
    free(addition.images);
    free(addition.functions);
    free(addition.sites);
    return done || error_no_memory(error);
}

void profile_sum_free(struct profile_sum *sum)
{
    saved_profile_free(&sum->saved);
    names_free(&sum->formats);
    names_free(&sum->stack_hints);
    names_free(&sum->function_keys);
    names_free(&sum->site_keys);
}
