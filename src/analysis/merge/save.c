// From a profile to a ledger.
#include "analysis/merge/saved_profile.h"

#include <stdlib.h>

struct capture {
    struct ledger *ledger;
    const struct code *code;
    bool with_lines;
    struct error *error;
    uint32_t *functions, *sites, *nodes; // their numbers in the ledger, by index; 0 until met
};

static uint64_t bias_of(const struct function *function)
{
    return function->image ? function->image->bias : 0;
}

static bool locate(struct capture *capture, const struct site *site, const struct location **kept)
{
    const struct function *function = site->function;
    bool is_named_sample = function->kind == FUNCTION_NAMED && !function->image;
    if (!is_named_sample && !(capture->with_lines && function->image))
        return true;
    struct location location;
    if (!code_locate(capture->code, site, &location, capture->error))
        return false;
    if (!is_named_sample && !location.image)
        return true;
    bool has_entry = location.image && location.frames[location.depth - 1].function;
    location.entry = has_entry ? location.entry - bias_of(function) : 0;
    *kept = arena_copy(&capture->ledger->provenance.storage, &location, sizeof location);
    return *kept != NULL;
}

static bool take_function(struct capture *capture, const struct function *function,
                          uint32_t *number)
{
    if ((*number = capture->functions[function->index]))
        return true;
    struct ledger_function row = {
        .image = (uint32_t)program_image_number(capture->code->program, function->image),
        .kind = function->kind,
        .is_stub = function->is_stub,
        .size = function->size,
    };
    if (function->kind == FUNCTION_NAMED)
        row.name = function->image ? function->symbol : function->name;
    if (function->kind != FUNCTION_NAMELESS)
        row.start = function->start - bias_of(function);
    bool has_head = function->image && function->kind != FUNCTION_NAMELESS;
    struct site head = {.pc = function->start, .function = function};
    if ((has_head && !locate(capture, &head, &row.head)) ||
        !array_push(&capture->ledger->functions, row))
        return false;
    *number = capture->functions[function->index] = (uint32_t)capture->ledger->functions.count;
    return true;
}

static bool take_site(struct capture *capture, const struct site *site, uint32_t *number)
{
    if ((*number = capture->sites[site->index]))
        return true;
    struct ledger_site row = {.lacks_pc = site->lacks_pc,
                              .pc = site->pc - bias_of(site->function),
                              .assembly = site->assembly};
    if (!take_function(capture, site->function, &row.function) ||
        !locate(capture, site, &row.location) || !array_push(&capture->ledger->sites, row))
        return false;
    *number = capture->sites[site->index] = (uint32_t)capture->ledger->sites.count;
    return true;
}

static bool take_node(void *context, struct profile_node *node)
{
    struct capture *capture = context;
    struct ledger *ledger = capture->ledger;
    struct ledger_node row = {.parent = node->parent ? capture->nodes[node->parent->index] : 0,
                              .kind = node->kind,
                              .calls = node->calls};
    if ((node->call_site && !take_site(capture, node->call_site, &row.call_site)) ||
        !take_function(capture, node->function, &row.function) || !array_push(&ledger->nodes, row))
        return false;
    uint32_t number = capture->nodes[node->index] = (uint32_t)ledger->nodes.count;
    for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        struct ledger_leaf figures = {number, 0, leaf->cost, leaf->taken};
        if (!take_site(capture, leaf->site, &figures.site) || !array_push(&ledger->leaves, figures))
            return false;
    }
    return true;
}

static bool take_interruptions(struct capture *capture, const struct profile *profile)
{
    for (size_t i = 0; i < profile->interruptions.count; i++) {
        const struct profile_interruption *trap = &profile->interruptions.items[i];
        struct ledger_interruption row = {.count = trap->count};
        if (!take_function(capture, trap->function, &row.function) ||
            !take_function(capture, trap->handler, &row.handler) ||
            !array_push(&capture->ledger->interruptions, row))
            return false;
    }
    return true;
}

bool ledger_capture(struct ledger *ledger, const struct profile *profile, bool with_lines,
                    struct error *error)
{
    const struct code *code = profile->code;
    struct capture capture = {ledger, code, with_lines, error};
    capture.functions = calloc(code->functions.count + 1, sizeof(uint32_t));
    capture.sites = calloc(code->site_count + 1, sizeof(uint32_t));
    capture.nodes = calloc(profile->nodes.count + 1, sizeof(uint32_t));
    ledger->content = profile->content;
    ledger->counts = profile->counts;
    bool done = capture.functions && capture.sites && capture.nodes &&
                profile_walk(profile, &(struct profile_visitor){&capture, take_node}) &&
                take_interruptions(&capture, profile);
    free(capture.functions);
    free(capture.sites);
    free(capture.nodes);
    return done || error_no_memory(error);
}

bool ledger_list_images(struct ledger *ledger, const struct program *program, bool with_builds)
{
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        struct image_record record = {*program_image(program, i)};
        if (with_builds)
            record.build = build_of(&record.image);
        if (!array_push(&ledger->provenance.images, record))
            return false;
    }
    return true;
}

void ledger_free(struct ledger *ledger)
{
    provenance_free(&ledger->provenance);
    free(ledger->functions.items);
    free(ledger->sites.items);
    free(ledger->nodes.items);
    free(ledger->leaves.items);
    free(ledger->interruptions.items);
    *ledger = (struct ledger){0};
}
