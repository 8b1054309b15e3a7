#include "analysis/profile/flame.h"

#include <stdlib.h>

// Node 0 stands above the roots. A node comes after its parent.
struct draft {
    struct flame_node node;
    size_t first_child, next_sibling; // or 0
    size_t final_index;
    bool has_callee;
};

struct builder {
    const struct code *code;
    bool shows_inlined;
    struct error *error;
    ARRAY(struct draft) drafts;
    size_t *draft_of; // by profile node
    struct names names;
    struct map children; // by parent and name
};

// Moves `at` to its child of that name.
static bool descend(struct builder *builder, size_t *at, const char *name)
{
    size_t number;
    if (!names_add(&builder->names, text_of(name), &number))
        return error_no_memory(builder->error);
    uint64_t key = (uint64_t)*at << 32 | number;
    size_t parent = *at;
    if ((*at = map_get(&builder->children, key)))
        return true;
    *at = builder->drafts.count;
    return (array_push(&builder->drafts, (struct draft){{.name = name, .parent = parent}}) &&
            map_put(&builder->children, key, *at)) ||
           error_no_memory(builder->error);
}

// Moves `at` through the calls that were inlined at the site, which may be NULL.
static bool descend_inlined(struct builder *builder, size_t *at, const struct site *site)
{
    struct location location;
    if (!builder->shows_inlined || !site)
        return true;
    if (!code_locate(builder->code, site, &location, builder->error))
        return false;
    for (size_t level = location.depth - 1; level-- > 0;) {
        if (!descend(builder, at, code_inlined_name(builder->code, &location.frames[level])))
            return false;
    }
    return true;
}

static bool add_node(void *context, struct profile_node *node)
{
    struct builder *builder = context;
    size_t at = node->parent ? builder->draft_of[node->parent->index] : 0;
    if (node->parent && !descend_inlined(builder, &at, node->call_site))
        return false;
    bool is_folded = node->parent && node->function->is_stub;
    if (!is_folded) {
        if (!descend(builder, &at, node->function->name))
            return false;
        builder->drafts.items[at].node.function = node->function;
        builder->drafts.items[at].node.calls += node->calls;
    }
    builder->draft_of[node->index] = at;
    for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        size_t innermost = at;
        if (!is_folded && !descend_inlined(builder, &innermost, leaf->site))
            return false;
        cost_add(&builder->drafts.items[innermost].node.self, leaf->cost);
    }
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct draft *const *)left)->node.name,
                  (*(struct draft *const *)right)->node.name);
}

// Sums the totals, and links the nodes that are worth showing.
static bool link_drafts(struct builder *builder)
{
    struct draft *drafts = builder->drafts.items;
    ARRAY(struct draft *) shown = {0};
    bool done = true;
    for (size_t i = builder->drafts.count; done && --i > 0;) {
        struct flame_node *node = &drafts[i].node;
        cost_add(&node->total, node->self);
        cost_add(&drafts[node->parent].node.total, node->total);
        if (drafts[i].has_callee || node->calls || node->total.instructions || node->total.time) {
            drafts[node->parent].has_callee = true;
            done = array_push(&shown, &drafts[i]);
        }
    }
    array_sort(&shown, compare_names);
    for (size_t i = shown.count; i-- > 0;) {
        struct draft *draft = shown.items[i], *parent = &drafts[draft->node.parent];
        draft->next_sibling = parent->first_child;
        parent->first_child = (size_t)(draft - drafts);
    }
    free(shown.items);
    return done;
}

static bool list_in_order(struct flame *flame, struct draft *drafts)
{
    for (size_t at = drafts[0].first_child; at;) {
        struct flame_node node = drafts[at].node;
        bool is_root = node.parent == 0;
        node.parent = drafts[node.parent].final_index;
        node.depth = is_root ? 0 : flame->nodes.items[node.parent].depth + 1;
        drafts[at].final_index = flame->nodes.count;
        if (!array_push(&flame->nodes, node))
            return false;
        size_t next = drafts[at].first_child;
        for (; !next && at; at = drafts[at].node.parent)
            next = drafts[at].next_sibling;
        at = next;
    }
    return true;
}

bool flame_build(struct flame *flame, const struct profile *profile, bool shows_inlined,
                 struct error *error)
{
    struct builder builder = {profile->code, shows_inlined, error};
    builder.draft_of = calloc(profile->nodes.count + 1, sizeof *builder.draft_of);
    bool done = ((builder.draft_of && array_push(&builder.drafts, (struct draft){0})) ||
                 error_no_memory(error)) &&
                profile_walk(profile, &(struct profile_visitor){&builder, add_node}) &&
                ((link_drafts(&builder) && list_in_order(flame, builder.drafts.items)) ||
                 error_no_memory(error));
    free(builder.drafts.items);
    free(builder.draft_of);
    names_free(&builder.names);
    map_free(&builder.children);
    return done;
}

void flame_free(struct flame *flame)
{
    free(flame->nodes.items);
    *flame = (struct flame){0};
}
