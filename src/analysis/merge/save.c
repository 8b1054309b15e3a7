// Turns a profile into a saved profile.
#include "analysis/merge/saved_profile.h"

#include <stdlib.h>

struct saver {
    struct saved_profile *saved;
    const struct code *code;
    bool with_lines;
    struct error *error;
    uint32_t *functions, *sites, *nodes; // row numbers, by index; 0 until saved
};

static bool locate(struct saver *saver, const struct site *site, const struct location **kept)
{
    const struct function *function = site->function;
    bool is_named_sample = function->kind == FUNCTION_NAMED && !function->image;
    if (!is_named_sample && !(saver->with_lines && function->image))
        return true;
    struct location location;
    if (!code_locate(saver->code, site, &location, saver->error))
        return false;
    if (!is_named_sample && !location.image)
        return true;
    bool has_entry = function->image && location.frames[location.depth - 1].function;
    location.entry = has_entry ? location.entry - function->image->bias : 0;
    *kept = arena_copy(&saver->saved->provenance.storage, &location, sizeof location);
    return *kept != NULL;
}

static bool take_function(struct saver *saver, const struct function *function, uint32_t *number)
{
    if ((*number = saver->functions[function->index]))
        return true;
    struct saved_function row = {
        .image = (uint32_t)program_image_number(saver->code->program, function->image),
        .kind = function->kind,
        .is_stub = function->is_stub,
        .start = function_linked_start(function),
        .size = function->size,
    };
    if (function->kind == FUNCTION_NAMED)
        row.name = function->image ? function->symbol : function->name;
    bool has_head = function->image && function->kind != FUNCTION_NAMELESS;
    struct site head = {.pc = function->start, .function = function};
    if ((has_head && !locate(saver, &head, &row.head)) ||
        !array_push(&saver->saved->functions, row))
        return false;
    *number = saver->functions[function->index] = (uint32_t)saver->saved->functions.count;
    return true;
}

static bool take_site(struct saver *saver, const struct site *site, uint32_t *number)
{
    if ((*number = saver->sites[site->index]))
        return true;
    struct saved_site row = {
        .lacks_pc = site->lacks_pc, .pc = site_linked_address(site), .assembly = site->assembly};
    if (!take_function(saver, site->function, &row.function) ||
        !locate(saver, site, &row.location) || !array_push(&saver->saved->sites, row))
        return false;
    *number = saver->sites[site->index] = (uint32_t)saver->saved->sites.count;
    return true;
}

static bool take_node(void *context, struct profile_node *node)
{
    struct saver *saver = context;
    struct saved_profile *saved = saver->saved;
    struct saved_node row = {.parent = node->parent ? saver->nodes[node->parent->index] : 0,
                             .kind = node->kind,
                             .calls = node->calls};
    if ((node->call_site && !take_site(saver, node->call_site, &row.call_site)) ||
        !take_function(saver, node->function, &row.function) || !array_push(&saved->nodes, row))
        return false;
    uint32_t number = saver->nodes[node->index] = (uint32_t)saved->nodes.count;
    for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        struct saved_leaf figures = {number, 0, leaf->cost, leaf->taken};
        if (!take_site(saver, leaf->site, &figures.site) || !array_push(&saved->leaves, figures))
            return false;
    }
    return true;
}

static bool take_interruptions(struct saver *saver, const struct profile *profile)
{
    for (size_t i = 0; i < profile->interruptions.count; i++) {
        const struct profile_interruption *trap = &profile->interruptions.items[i];
        struct saved_interruption row = {.count = trap->count};
        if (!take_function(saver, trap->function, &row.function) ||
            !take_function(saver, trap->handler, &row.handler) ||
            !array_push(&saver->saved->interruptions, row))
            return false;
    }
    return true;
}

bool profile_save(struct saved_profile *saved, const struct profile *profile, bool with_lines,
                  struct error *error)
{
    const struct code *code = profile->code;
    struct saver saver = {saved, code, with_lines, error};
    saver.functions = calloc(code->functions.count + 1, sizeof(uint32_t));
    saver.sites = calloc(code->site_count + 1, sizeof(uint32_t));
    saver.nodes = calloc(profile->nodes.count + 1, sizeof(uint32_t));
    saved->content = profile->content;
    saved->counts = profile->counts;
    bool done = saver.functions && saver.sites && saver.nodes &&
                profile_walk(profile, &(struct profile_visitor){&saver, take_node}) &&
                take_interruptions(&saver, profile);
    free(saver.functions);
    free(saver.sites);
    free(saver.nodes);
    return done || error_no_memory(error);
}

void saved_profile_free(struct saved_profile *saved)
{
    provenance_free(&saved->provenance);
    free(saved->functions.items);
    free(saved->sites.items);
    free(saved->nodes.items);
    free(saved->leaves.items);
    free(saved->interruptions.items);
    *saved = (struct saved_profile){0};
}
