// Describes a profile's functions and sites, for a saved profile.
#include "analysis/merge/saved_profile.h"

#include <stdlib.h>

struct saver {
    struct saved_profile *saved;
    const struct profile *profile;
    bool with_lines;
    struct error *error;
};

static bool locate(struct saver *saver, const struct site *site, const struct location **kept)
{
    const struct function *function = site->function;
    bool is_named_sample = function->kind == FUNCTION_NAMED && !function->image;
    if (!is_named_sample && !(saver->with_lines && function->image))
        return true;
    struct location location;
    if (!code_locate(saver->profile->code, site, &location, saver->error))
        return false;
    if (!is_named_sample && !location.image)
        return true;
    bool has_entry = function->image && location.frames[location.depth - 1].function;
    location.entry = has_entry ? location.entry - function->image->bias : 0;
    *kept = arena_copy(&saver->saved->provenance.storage, &location, sizeof location);
    return *kept || error_no_memory(saver->error);
}

static bool save_function(struct saver *saver, const struct function *function)
{
    struct saved_function row = {
        .image = (uint32_t)program_image_number(saver->profile->code->program, function->image),
        .kind = function->kind,
        .is_stub = function->is_stub,
        .start = function_linked_start(function),
        .size = function->size,
        .folded = function->folded,
    };
    if (function->kind == FUNCTION_NAMED)
        row.name = function->image ? function->symbol : function->name;
    bool has_head = function->image && function->kind != FUNCTION_NAMELESS;
    struct site head = {.pc = function->start, .function = function};
    return (!has_head || locate(saver, &head, &row.head)) &&
           (array_push(&saver->saved->functions, row) || error_no_memory(saver->error));
}

static bool save_site(struct saver *saver, const struct site *site)
{
    struct saved_site row = {
        profile_number_at(&saver->profile->function_numbers, site->function->index), site->lacks_pc,
        site_linked_address(site), site->assembly};
    return locate(saver, site, &row.location) &&
           (array_push(&saver->saved->sites, row) || error_no_memory(saver->error));
}

bool profile_save_code(struct saved_profile *saved, const struct profile *profile, bool with_lines,
                       struct error *error)
{
    struct saver saver = {saved, profile, with_lines, error};
    saved->content = profile->content;
    saved->counts = profile->counts;
    bool done = true;
    for (uint32_t i = 1; done && i < profile->functions.count; i++)
        done = save_function(&saver, profile_function(profile, i));
    for (uint32_t i = 1; done && i < profile->sites.count; i++)
        done = save_site(&saver, profile_site(profile, i));
    return done;
}

void saved_profile_free(struct saved_profile *saved)
{
    provenance_free(&saved->provenance);
    free(saved->functions.items);
    free(saved->sites.items);
    profile_data_free(&saved->data);
    *saved = (struct saved_profile){0};
}
