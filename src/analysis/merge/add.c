// Adds a saved profile to a sum.
//
// Counts add up. Where two profiles describe one thing differently, as when two formats spell one
// instruction, the description that sorts first is kept. So the order of adding does not matter.
#include "analysis/merge/saved_profile.h"

#include <stdlib.h>

// When memory runs out `failed` is set, and strings and numbers that are given out may be wrong.
struct addition {
    struct profile_sum *sum;
    struct saved_profile *saved; // the sum's
    const struct saved_profile *addend;
    uint32_t *functions, *sites, *nodes; // row numbers in the sum, by those in the addend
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
                                   keep_string(addition, frame->path), frame->line};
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

static bool add_function(struct addition *addition, size_t index)
{
    const struct saved_function *more = &addition->addend->functions.items[index];
    struct saved_profile *saved = addition->saved;
    const char *name = saved_is_named_sample(more) ? keep_string(addition, more->name) : NULL;
    uint64_t key[] = {(uint64_t)more->image << 16 | (unsigned)more->kind << 8 | more->is_stub,
                      more->start, (uintptr_t)name};
    uint32_t number = number_row(addition, &addition->sum->function_keys, key, sizeof key);
    struct saved_function fresh = {more->image, more->kind, more->is_stub, more->start};
    if (addition->failed ||
        (number > saved->functions.count && !array_push(&saved->functions, fresh)))
        return false;
    addition->functions[index + 1] = number;
    struct saved_function *row = &saved->functions.items[number - 1];
    row->size = more->size > row->size ? more->size : row->size;
    offer_string(addition, &row->name, more->name);
    if (!addition->sum->has_program)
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
    if (is_stated || !addition->sum->has_program)
        offer_location(addition, &row->location, more->location);
    return true;
}

static bool add_node(struct addition *addition, size_t index)
{
    const struct saved_node *more = &addition->addend->nodes.items[index];
    struct saved_profile *saved = addition->saved;
    struct saved_node fresh = {addition->nodes[more->parent], addition->sites[more->call_site],
                               addition->functions[more->function], more->kind};
    uint64_t key[] = {(uint64_t)fresh.parent << 32 | fresh.call_site,
                      (uint64_t)fresh.function << 32 | fresh.kind};
    uint32_t number = number_row(addition, &addition->sum->node_keys, key, sizeof key);
    if (addition->failed || (number > saved->nodes.count && !array_push(&saved->nodes, fresh)))
        return false;
    addition->nodes[index + 1] = number;
    saved->nodes.items[number - 1].calls += more->calls;
    return true;
}

static bool add_leaf(struct addition *addition, size_t index)
{
    struct saved_leaf more = addition->addend->leaves.items[index];
    struct saved_profile *saved = addition->saved;
    more.node = addition->nodes[more.node];
    more.site = addition->sites[more.site];
    if (addition->sum->has_one_input)
        return array_push(&saved->leaves, more);
    uint64_t key = (uint64_t)more.node << 32 | more.site;
    uint64_t number = map_get(&addition->sum->leaves, key);
    if (!number)
        return array_push(&saved->leaves, more) &&
               map_put(&addition->sum->leaves, key, saved->leaves.count);
    cost_add(&saved->leaves.items[number - 1].cost, more.cost);
    saved->leaves.items[number - 1].taken += more.taken;
    return true;
}

static bool add_interruption(struct addition *addition, size_t index)
{
    struct saved_interruption more = addition->addend->interruptions.items[index];
    struct saved_profile *saved = addition->saved;
    more.function = addition->functions[more.function];
    more.handler = addition->functions[more.handler];
    uint64_t key = (uint64_t)more.function << 32 | more.handler;
    uint64_t number = map_get(&addition->sum->interruptions, key);
    if (!number)
        return array_push(&saved->interruptions, more) &&
               map_put(&addition->sum->interruptions, key, saved->interruptions.count);
    saved->interruptions.items[number - 1].count += more.count;
    return true;
}

static bool add_image(struct addition *addition, size_t index)
{
    const struct image_record *more = &addition->addend->provenance.images.items[index];
    struct provenance *provenance = &addition->saved->provenance;
    if (index == provenance->images.count) {
        struct image_record fresh = *more;
        fresh.image.path = NULL;
        fresh.build.id.start = provenance_keep(provenance, more->build.id);
        fresh.image.build_id = fresh.build.id;
        if (!fresh.build.id.start || !array_push(&provenance->images, fresh))
            return false;
    }
    struct image *image = &provenance->images.items[index].image;
    if (!addition->sum->has_program) {
        offer_string(addition, &image->path, more->image.path);
        image->has_lines |= more->image.has_lines;
    }
    bool is_first = provenance->runs == 0;
    if (is_first || (more->image.placed && (!image->placed || more->image.bias < image->bias))) {
        image->placed = more->image.placed;
        image->bias = more->image.bias;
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
    size_t unused;
    for (struct text rest = text_of(more->formats), format; text_take_until(&rest, ',', &format);)
        addition->failed |= !names_add(&addition->sum->formats, text_trim(format), &unused);
    return !addition->failed;
}

// False on overflow. No row's count exceeds the total, so checking that is enough.
static bool add_total(struct cost *total, const struct saved_profile *addend)
{
    struct cost more = {0};
    for (size_t i = 0; i < addend->leaves.count; i++)
        cost_add(&more, addend->leaves.items[i].cost);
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
}

bool profile_sum_add(struct profile_sum *sum, const struct saved_profile *addend,
                     struct error *error)
{
    if (!add_total(&sum->total, addend))
        return error_set(error, "the runs add up to more than 64 bits can count");
    sum->saved.content |= addend->content;
    add_counts(&sum->saved.counts, &addend->counts);
    struct addition addition = {sum, &sum->saved, addend};
    addition.functions = calloc(addend->functions.count + 1, sizeof(uint32_t));
    addition.sites = calloc(addend->sites.count + 1, sizeof(uint32_t));
    addition.nodes = calloc(addend->nodes.count + 1, sizeof(uint32_t));
    bool done = addition.functions && addition.sites && addition.nodes &&
                add_provenance(&addition) &&
                add_rows(&addition, addend->functions.count, add_function) &&
                add_rows(&addition, addend->sites.count, add_site) &&
                add_rows(&addition, addend->nodes.count, add_node) &&
                add_rows(&addition, addend->leaves.count, add_leaf) &&
                add_rows(&addition, addend->interruptions.count, add_interruption);
    free(addition.functions);
    free(addition.sites);
    free(addition.nodes);
    return done || error_no_memory(error);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(((const struct text *)left)->start, ((const struct text *)right)->start);
}

static bool join_formats(struct profile_sum *sum)
{
    struct buffer joined = {0};
    array_sort(&sum->formats.list, compare_texts);
    for (size_t i = 0; i < sum->formats.list.count; i++)
        buffer_printf(&joined, "%s%s", i ? ", " : "", sum->formats.list.items[i].start);
    struct provenance *provenance = &sum->saved.provenance;
    provenance->formats = joined.failed ? NULL : provenance_keep(provenance, buffer_text(&joined));
    buffer_free(&joined);
    return provenance->formats != NULL;
}

static void drop_missing_clocks(struct profile_sum *sum)
{
    struct saved_profile *saved = &sum->saved;
    // Each format of instructions has its own unit of time. That of call logs is the nanosecond.
    if (sum->formats.list.count > 1 && !(saved->content & CONTENT_CALLS))
        saved->provenance.missing_clocks |= CONTENT_TIME;
    saved->content &= ~saved->provenance.missing_clocks;
    for (size_t i = 0; i < saved->leaves.count; i++) {
        struct cost *cost = &saved->leaves.items[i].cost;
        cost->cycles = saved->content & CONTENT_CYCLES ? cost->cycles : 0;
        cost->time = saved->content & CONTENT_TIME ? cost->time : 0;
    }
}

bool profile_sum_finish(struct profile_sum *sum, struct error *error)
{
    // Frees the indexes early, since loading the sum needs memory too.
    names_free(&sum->site_keys);
    names_free(&sum->node_keys);
    map_free(&sum->leaves);
    drop_missing_clocks(sum);
    return join_formats(sum) || error_no_memory(error);
}

void profile_sum_free(struct profile_sum *sum)
{
    saved_profile_free(&sum->saved);
    names_free(&sum->formats);
    names_free(&sum->function_keys);
    names_free(&sum->site_keys);
    names_free(&sum->node_keys);
    map_free(&sum->leaves);
    map_free(&sum->interruptions);
}
