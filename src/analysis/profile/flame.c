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
    struct row_index *index;
    bool shows_inlined;
    ARRAY(struct draft) drafts;
    size_t *draft_of;    // by the index of a path
    struct map children; // by parent and row
};

// Moves `at` to its child for that row.
static bool descend(struct builder *builder, size_t *at, uint32_t row)
{
    uint64_t key = (uint64_t)*at << 32 | row;
    size_t parent = *at;
    if ((*at = map_get(&builder->children, key)))
        return true;
    *at = builder->drafts.count;
    const char *name = row == NO_ROW ? PATH_PRUNED_NAME : builder->index->rows.items[row].name;
    return (array_push(&builder->drafts, (struct draft){{name, row, .parent = parent}}) &&
            map_put(&builder->children, key, *at)) ||
           error_no_memory(builder->index->error);
}

// Moves `at` through the calls that were inlined at the site, which may be 0.
static bool descend_inlined(struct builder *builder, size_t *at, uint32_t site)
{
    const struct profile *profile = builder->index->profile;
    struct location location;
    if (!builder->shows_inlined || !site)
        return true;
    const struct row_list *list = rows_of_site(builder->index, site);
    if (!list ||
        !code_locate(profile->code, profile_site(profile, site), &location, builder->index->error))
        return false;
    // The list has each row once, so it lacks levels where a function was inlined into itself.
    bool has_all_levels = list->count + 1 == location.depth;
    for (uint32_t level = (uint32_t)location.depth - 1; level-- > 0;) {
        uint32_t row = has_all_levels ? list->rows[level] : NO_ROW;
        struct row_origin origin = {GROUP_BY_INLINED, 0, site, level};
        if ((!has_all_levels && !row_index_find(builder->index, origin, &row)) ||
            !descend(builder, at, row))
            return false;
    }
    return true;
}

static bool add_node(void *context, struct path_node *node)
{
    struct builder *builder = context;
    const struct function *function = profile_function(builder->index->profile, node->key.function);
    size_t at = node->parent ? builder->draft_of[node->parent->index] : 0;
    if (node->parent && !descend_inlined(builder, &at, node->key.call_site))
        return false;
    bool is_folded = node->parent && function && function->is_stub;
    if (!is_folded) {
        const struct row_list *own = rows_of_function(builder->index, node->key.function);
        if (!own || !descend(builder, &at, own->count ? own->rows[0] : NO_ROW))
            return false;
        builder->drafts.items[at].node.function = function;
        builder->drafts.items[at].node.calls += node->calls;
    }
    builder->draft_of[node->index] = at;
    bool splits = builder->shows_inlined && function && !is_folded;
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        size_t innermost = at;
        if (splits && !(leaf->site ? descend_inlined(builder, &innermost, leaf->site)
                                   : descend(builder, &innermost, NO_ROW)))
            return false;
        cost_add(&builder->drafts.items[innermost].node.self, leaf->cost);
    }
    return true;
}

// Namesakes keep the order in which they were met.
static int compare_names(const void *left, const void *right)
{
    const struct draft *a = *(struct draft *const *)left, *b = *(struct draft *const *)right;
    int order = COMPARE(a->node.parent, b->node.parent);
    order = order ? order : strcmp(a->node.name, b->node.name);
    return order ? order : COMPARE(a, b);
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
        if (drafts[i].has_callee || node->calls || !cost_is_zero(node->total)) {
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

bool flame_build(struct flame *flame, struct row_index *index)
{
    const struct path_tree *paths = &index->profile->data.paths;
    struct builder builder = {index, index->groupings == 1U << GROUP_BY_INLINED};
    builder.draft_of = calloc(paths->index_limit + 1, sizeof *builder.draft_of);
    bool done = ((builder.draft_of && array_push(&builder.drafts, (struct draft){0})) ||
                 error_no_memory(index->error)) &&
                path_tree_walk(paths, (struct path_visitor){&builder, add_node}) &&
                ((link_drafts(&builder) && list_in_order(flame, builder.drafts.items)) ||
                 error_no_memory(index->error));
    free(builder.drafts.items);
    free(builder.draft_of);
    map_free(&builder.children);
    return done;
}

void flame_free(struct flame *flame)
{
    free(flame->nodes.items);
    *flame = (struct flame){0};
}
