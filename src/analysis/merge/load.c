// Turns a saved profile's descriptions back into functions and sites.
#include "analysis/merge/saved_profile.h"
#include "program/found.h"

struct loader {
    const struct saved_profile *saved;
    struct profile *profile;
    struct program *program; // or NULL
};

// The file of an image that a run has found is looked for again, since a trace in a sum leaves no
// lines behind. One that the user had given then, but not now, is known by its saved lines alone.
static bool add_image(struct program *program, const struct image_record *record,
                      struct error *error)
{
    if (record->image.was_found)
        return program_restore_image(program, &record->image, &record->build, error);
    return program_recall_image(program, &record->image) || error_no_memory(error);
}

// Each image goes to the lowest bias that any run had for it.
static struct program *fork_program(struct program *program, const struct provenance *provenance,
                                    struct error *error)
{
    struct program *fork = program_fork(program, error);
    for (size_t i = 0; fork && i < provenance->images.count; i++) {
        const struct image_record *record = &provenance->images.items[i];
        if (i == program_image_count(fork) && !add_image(fork, record, error)) {
            program_free(fork);
            return NULL;
        }
        if (record->image.placed)
            program_place_image(fork, i, record->image.bias);
    }
    return fork;
}

static const struct image *image_of(const struct loader *loader, const struct saved_function *row)
{
    return row->image ? program_image(loader->program, row->image - 1) : NULL;
}

static bool recall(const struct loader *loader, const struct image *image, uint64_t address,
                   const struct location *stored)
{
    if (!image || image->module || !stored)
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
        if (image->module)
            return functions_at(functions, start);
        return functions_recall(functions, (struct function){.symbol = row->name,
                                                             .image = image,
                                                             .start = start,
                                                             .size = row->size,
                                                             .is_stub = row->is_stub,
                                                             .folded = row->folded});
    }
}

static const struct site *load_site(const struct loader *loader, const struct saved_site *row)
{
    static const struct frame nowhere;
    const struct saved_function *holder = &loader->saved->functions.items[row->function - 1];
    const struct image *image = image_of(loader, holder);
    struct site site = {.pc = row->pc + (image ? image->bias : 0),
                        .function = profile_function(loader->profile, row->function),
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

static bool load_code(const struct loader *loader)
{
    const struct saved_profile *saved = loader->saved;
    for (size_t i = 0; i < saved->functions.count; i++) {
        const struct function *function = load_function(loader, &saved->functions.items[i]);
        if (!function || !profile_add_function(loader->profile, function))
            return false;
    }
    for (size_t i = 0; i < saved->sites.count; i++) {
        const struct site *site = load_site(loader, &saved->sites.items[i]);
        if (!site || !profile_add_site(loader->profile, site))
            return false;
    }
    return true;
}

struct profile *profile_load_code(const struct saved_profile *saved, struct program *program,
                                  struct error *error)
{
    struct program *own = NULL;
    if (saved->provenance.images.count > 0 &&
        !(own = fork_program(program, &saved->provenance, error)))
        return NULL;
    struct profile *profile = profile_create(
        code_create(own, own ? program_image(own, 0)->isa : ISA_UNKNOWN, error), error);
    if (!profile) {
        program_free(own);
        return NULL;
    }
    profile->own_program = own;
    profile->content = saved->content;
    profile->counts = saved->counts;
    if (load_code(&(struct loader){saved, profile, own}))
        return profile;
    profile_free(profile);
    error_no_memory(error);
    return NULL;
}
