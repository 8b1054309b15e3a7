#include "analysis/profile/prune.h"

// Weights are sorted into classes, eight for each power of two. A class stays or goes as a whole,
// so the result does not depend on the order of the tree.
enum {
    CLASS_BITS = 3,
    CLASS_COUNT = 64 << CLASS_BITS,
};

struct pruner {
    struct path_tree *tree;
    const struct pruning *pruning;
    unsigned path_cut, leaf_cut;         // the lightest class that stays
    struct path_node *outermost_dropped; // that the walk is below, or NULL
    struct tallies *table;               // for what has been lost so far
    bool has_lost;
};

static unsigned class_of(uint64_t weight)
{
    if (weight < 1 << CLASS_BITS)
        return (unsigned)weight;
    unsigned shift = 63 - CLASS_BITS - (unsigned)__builtin_clzll(weight);
    return (shift << CLASS_BITS) + (unsigned)(weight >> shift);
}

// Whatever the trace measures counts, so that nothing is light in one unit and heavy in another.
static uint64_t weight_of(struct cost cost)
{
    return cost.instructions + cost.cycles + cost.time;
}

static unsigned class_of_path(const struct path_node *node)
{
    return class_of(weight_of(node->total) + node->nested_calls);
}

static unsigned class_of_leaf(const struct path_leaf *leaf)
{
    return class_of(weight_of(leaf->cost));
}

// How many paths and addresses each class has.
struct census {
    uint64_t paths[CLASS_COUNT], addresses[CLASS_COUNT];
};

// The cut that leaves at most `budget`.
static unsigned choose_cut(const uint64_t *counts, uint64_t budget)
{
    unsigned cut = CLASS_COUNT;
    for (uint64_t kept = 0; cut > 0 && (kept += counts[cut - 1]) <= budget;)
        cut--;
    return cut;
}

// These two also do the work of path_tree_sum, since each walk over the tree misses the cache.
static bool count_leaves(void *context, struct path_node *node)
{
    struct census *census = context;
    struct cost total = {0};
    __builtin_prefetch(node->next_sibling);
    __builtin_prefetch(node->first_child);
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        cost_add(&total, leaf->cost);
        census->addresses[class_of_leaf(leaf)] += leaf->width;
    }
    node->total = total;
    node->nested_calls = node->calls;
    return true;
}

static bool count_path(void *context, struct path_node *node)
{
    ((struct census *)context)->paths[class_of_path(node)] += node->key.function != 0;
    if (node->parent) {
        cost_add(&node->parent->total, node->total);
        node->parent->nested_calls += node->nested_calls;
    }
    return true;
}

static bool is_dropped(const struct pruner *pruner, const struct path_node *node)
{
    return node->parent && node->key.function && !node->is_pinned &&
           class_of_path(node) < pruner->path_cut;
}

static bool drop_leaf(struct pruner *pruner, struct path_leaf **link)
{
    const struct pruning *pruning = pruner->pruning;
    const struct path_leaf *leaf = *link;
    bool done = !leaf->site ||
                (pruning->add_leaf ? pruning->add_leaf(pruning->context, leaf)
                                   : row_totals_add_site(pruning->lost, leaf->site, leaf->cost));
    path_remove_leaf(pruner->tree, link);
    pruner->has_lost = true;
    return done;
}

// Adds to the leaf without an address.
static bool add_unplaced(struct pruner *pruner, struct path_node *node, struct cost cost)
{
    struct path_leaf *leaf = node->leaves;
    while (leaf && leaf->site)
        leaf = leaf->next;
    if (!leaf && !(leaf = path_add_leaf(pruner->tree, node, 0, 0)))
        return error_no_memory(pruner->pruning->lost->index->error);
    cost_add(&leaf->cost, cost);
    return true;
}

static bool thin_leaves(struct pruner *pruner, struct path_node *node)
{
    struct cost dropped = {0};
    for (struct path_leaf **link = &node->leaves, *leaf; (leaf = *link);) {
        if (leaf->site && class_of_leaf(leaf) < pruner->leaf_cut) {
            cost_add(&dropped, leaf->cost);
            if (!drop_leaf(pruner, link))
                return false;
            continue;
        }
        leaf->followers[0] = leaf->followers[1] = NULL;
        link = &leaf->next;
    }
    return cost_is_zero(dropped) || add_unplaced(pruner, node, dropped);
}

// Moves what has been lost so far to its table, unless that is to go on.
static bool change_table(struct pruner *pruner, struct tallies *next)
{
    if (next == pruner->table)
        return true;
    struct row_totals *lost = pruner->pruning->lost;
    for (size_t row = 0; pruner->has_lost && row < lost->totals.count; row++) {
        struct cost *cost = &lost->totals.items[row];
        if (cost_is_zero(*cost))
            continue;
        struct row_origin at = lost->index->rows.items[row].origin;
        struct tally more = {{{at.grouping, at.function, at.site, at.level}}, *cost};
        if (!tallies_add(pruner->table, &more))
            return error_no_memory(lost->index->error);
        *cost = (struct cost){0};
    }
    pruner->has_lost = false;
    pruner->table = next;
    return true;
}

static bool enter(void *context, struct path_node *node)
{
    struct pruner *pruner = context;
    const struct pruning *pruning = pruner->pruning;
    __builtin_prefetch(node->leaves);
    __builtin_prefetch(node->next_sibling);
    __builtin_prefetch(node->first_child);
    if ((!node->parent && !change_table(pruner, pruning->table_of(pruning->context, node))) ||
        !row_totals_enter(pruning->lost, node))
        return false;
    if (!pruner->outermost_dropped && is_dropped(pruner, node))
        pruner->outermost_dropped = node;
    if (!pruner->outermost_dropped) {
        node->stand_in = NULL;
        node->latest = NULL;
        node->indexes_children = node->indexes_leaves = false;
        return thin_leaves(pruner, node);
    }
    pruner->has_lost = true;
    while (node->leaves) {
        if (!drop_leaf(pruner, &node->leaves))
            return false;
    }
    return true;
}

static void remove_child(struct path_tree *tree, struct path_node **link)
{
    struct path_node *node = *link;
    *link = node->next_sibling;
    path_release_node(tree, node);
}

// Replaces the children that were dropped by one.
static bool fold_children(struct pruner *pruner, struct path_node *node)
{
    struct cost cost = {0};
    uint64_t calls = 0;
    for (struct path_node **link = &node->first_child, *child; (child = *link);) {
        if (!is_dropped(pruner, child)) {
            child->is_pinned = false;
            link = &child->next_sibling;
            continue;
        }
        cost_add(&cost, child->total);
        calls += child->nested_calls;
        remove_child(pruner->tree, link);
    }
    if (cost_is_zero(cost) && calls == 0)
        return true;
    struct path_node *pruned = path_child(pruner->tree, node, (struct path_key){0, 0, FRAME_CALL});
    if (!pruned)
        return error_no_memory(pruner->pruning->lost->index->error);
    pruned->calls += calls;
    return add_unplaced(pruner, pruned, cost);
}

static bool leave(void *context, struct path_node *node)
{
    struct pruner *pruner = context;
    if (pruner->outermost_dropped) {
        row_totals_leave(pruner->pruning->lost, node, node->total);
        while (node->first_child)
            remove_child(pruner->tree, &node->first_child);
        if (node == pruner->outermost_dropped)
            pruner->outermost_dropped = NULL;
        return true;
    }
    row_totals_leave(pruner->pruning->lost, node, (struct cost){0});
    if (!node->parent)
        node->is_pinned = false;
    return fold_children(pruner, node);
}

bool path_tree_prune(struct path_tree *tree, struct path_budget budget,
                     const struct pruning *pruning)
{
    struct pruner pruner = {tree, pruning, .leaf_cut = CLASS_COUNT};
    if (tree->path_count > budget.paths || budget.addresses > 0) {
        struct census census = {0};
        path_tree_walk(tree, (struct path_visitor){&census, count_leaves, count_path});
        pruner.path_cut = choose_cut(census.paths, budget.paths);
        pruner.leaf_cut = choose_cut(census.addresses, budget.addresses);
    }
    map_free(&tree->children);
    map_free(&tree->leaves);
    tree->above.indexes_children = false;
    bool done = path_tree_walk(tree, (struct path_visitor){&pruner, enter, leave});
    pool_rewind(&tree->node_pool);
    pool_rewind(&tree->leaf_pool);
    return done && change_table(&pruner, NULL);
}

static struct tallies *table_of_profile(void *profile, struct path_node *root)
{
    (void)root;
    return &((struct profile *)profile)->data.tables[TABLE_OF_PRUNED_TOTALS];
}

bool profile_prune(struct profile *profile, const struct profile_detail *detail,
                   struct path_budget budget, struct error *error)
{
    struct row_index index = {profile, detail->groupings, detail->within, .error = error};
    struct row_totals lost = {&index};
    bool done = path_tree_prune(&profile->data.paths, budget,
                                &(struct pruning){&lost, profile, .table_of = table_of_profile});
    row_totals_free(&lost);
    row_index_free(&index);
    return done;
}
