// Turns a saved profile back into a profile.
#include "analysis/merge/saved_profile.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SPARE_ALIGNMENT = 1 << 20 // of an image that had to be moved
};

struct loader {
    const struct saved_profile *saved;
    struct profile *profile;
    struct program *program; // or NULL
    bool recalls;            // no ELF files were given, so the saved names and lines are used

    // By row number in the saved profile.
    const struct function **functions;
    const struct site **sites;
    struct profile_node **nodes;
};

static bool collides(const struct program *program, size_t index)
{
    const struct image *image = program_image(program, index);
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *other = program_image(program, i);
        if (i != index && other->placed && (i < index || !other->position_independent) &&
            image->bias + image->code_start < other->bias + other->code_end &&
            other->bias + other->code_start < image->bias + image->code_end)
            return true;
    }
    return false;
}

// Each image goes to the lowest bias that any run had for it. Two images may have those from
// different runs and so overlap; then one is moved past all the others.
static void place_images(struct program *program, const struct provenance *provenance)
{
    uint64_t end = 0;
    for (size_t i = 0; i < provenance->images.count; i++) {
        const struct image *image = &provenance->images.items[i].image;
        if (image->placed)
            program_place_image(program, i, image->bias);
        end = MAX(end, image->bias + image->code_end);
    }
    for (size_t i = 0; provenance->runs > 1 && i < provenance->images.count; i++) {
        const struct image *image = program_image(program, i);
        if (image->placed && image->position_independent && collides(program, i)) {
            program_place_image(program, i, roundup(end, SPARE_ALIGNMENT));
            end = image->bias + image->code_end;
        }
    }
}

static struct program *fork_program(struct program *program, bool recalls,
                                    const struct provenance *provenance, struct error *error)
{
    struct program *fork = program_fork(program, error);
    for (size_t i = 0; fork && recalls && i < provenance->images.count; i++) {
        if (!program_recall_image(fork, &provenance->images.items[i].image)) {
            program_free(fork);
            error_no_memory(error);
            return NULL;
        }
    }
    if (fork)
        place_images(fork, provenance);
    return fork;
}

static const struct image *image_of(const struct loader *loader, const struct saved_function *row)
{
    return row->image ? program_image(loader->program, row->image - 1) : NULL;
}

static bool recall(const struct loader *loader, const struct image *image, uint64_t address,
                   const struct location *stored)
{
    if (!loader->recalls || !image || !stored)
        return true;
    struct location location = *stored;
    location.image = image;
    location.entry += location.frames[location.depth - 1].function ? image->bias : 0;
    return program_recall_location(loader->program, address, &location);
}

static const struct function *load_function(const struct loader *loader,
                                            const struct saved_function *row)
{
    struct functions *functions = &loader->profile->code->functions;
    const struct image *image = image_of(loader, row);
    uint64_t start = row->start + (image ? image->bias : 0);
    if (!recall(loader, image, start, row->head))
        return NULL;
    switch (row->kind) {
    case FUNCTION_NAMELESS:
        return functions_nameless(functions, image);
    case FUNCTION_OUTSIDE:
        return functions_outside(functions);
    case FUNCTION_DISCOVERED:
        return row->is_stub ? functions_linkage_table(functions)
                            : functions_discover(functions, start, image);
    default:
        if (!image)
            return functions_named(functions, text_of(row->name));
        if (!loader->recalls)
            return functions_at(functions, start);
        return functions_recall(functions, (struct function){.symbol = row->name,
                                                             .image = image,
                                                             .start = start,
                                                             .size = row->size,
                                                             .is_stub = row->is_stub});
    }
}

static const struct site *load_site(const struct loader *loader, const struct saved_site *row)
{
    static const struct frame nowhere;
    const struct saved_function *holder = &loader->saved->functions.items[row->function - 1];
    const struct image *image = image_of(loader, holder);
    struct site site = {.pc = row->pc + (image ? image->bias : 0),
                        .function = loader->functions[row->function],
                        .assembly = row->assembly,
                        .lacks_pc = row->lacks_pc};
    if (saved_is_named_sample(holder))
        site.stated = row->location->frames;
    else if (holder->kind == FUNCTION_OUTSIDE)
        site.stated = &nowhere; // another run may have had an image at this address
    return recall(loader, image, site.pc, row->location)
               ? code_add_site(loader->profile->code, site)
               : NULL;
}

static bool load_code(struct loader *loader)
{
    const struct saved_profile *saved = loader->saved;
    for (size_t i = 0; i < saved->functions.count; i++) {
        loader->functions[i + 1] = load_function(loader, &saved->functions.items[i]);
        if (!loader->functions[i + 1])
            return false;
    }
    for (size_t i = 0; i < saved->sites.count; i++) {
        if (!(loader->sites[i + 1] = load_site(loader, &saved->sites.items[i])))
            return false;
    }
    return true;
}

static bool load_tree(struct loader *loader)
{
    const struct saved_profile *saved = loader->saved;
    struct profile *profile = loader->profile;
    const struct function **functions = loader->functions;
    for (size_t i = 0; i < saved->nodes.count; i++) {
        const struct saved_node *row = &saved->nodes.items[i];
        struct profile_node *node = loader->nodes[i + 1] =
            profile_node(profile, loader->nodes[row->parent], loader->sites[row->call_site],
                         functions[row->function], row->kind);
        if (!node)
            return false;
        node->calls += row->calls;
    }
    for (size_t i = 0; i < saved->leaves.count; i++) {
        const struct saved_leaf *row = &saved->leaves.items[i];
        struct profile_leaf *leaf =
            profile_append_leaf(profile, loader->nodes[row->node], loader->sites[row->site]);
        if (!leaf)
            return false;
        leaf->cost = row->cost;
        leaf->taken = row->taken;
    }
    for (size_t i = 0; i < saved->interruptions.count; i++) {
        const struct saved_interruption *row = &saved->interruptions.items[i];
        struct profile_interruption trap = {functions[row->function], functions[row->handler],
                                            row->count};
        if (!profile_add_interruptions(profile, trap))
            return false;
    }
    return true;
}

static bool load_tables(struct loader loader)
{
    const struct saved_profile *saved = loader.saved;
    loader.functions = calloc(saved->functions.count + 1, sizeof *loader.functions);
    loader.sites = calloc(saved->sites.count + 1, sizeof *loader.sites);
    loader.nodes = calloc(saved->nodes.count + 1, sizeof *loader.nodes);
    bool done = loader.functions && loader.sites && loader.nodes && load_code(&loader) &&
                load_tree(&loader);
    free(loader.functions);
    free(loader.sites);
    free(loader.nodes);
    return done;
}

struct profile *profile_load(struct saved_profile *saved, struct program *program,
                             struct error *error)
{
    bool recalls = program_image_count(program) == 0;
    struct program *own = NULL;
    if (saved->provenance.images.count > 0 &&
        !(own = fork_program(program, recalls, &saved->provenance, error)))
        return NULL;
    struct profile *profile = profile_create(
        code_create(own, own ? program_image(own, 0)->isa : ISA_UNKNOWN, error), error);
    if (!profile) {
        program_free(own);
        return NULL;
    }
    profile->own_program = own;
    profile->provenance = saved->provenance;
    saved->provenance = (struct provenance){0};
    profile->content = saved->content;
    profile->counts = saved->counts;
    if (!load_tables((struct loader){saved, profile, own, recalls})) {
        profile_free(profile);
        error_no_memory(error);
        return NULL;
    }
    profile_finish(profile);
    if (!profile_canonicalize(profile, error)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}
