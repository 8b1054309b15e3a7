// Puts a tree of paths in canonical order, in place. See path_tree_sort.
#include "analysis/profile/paths.h"

#include <stdlib.h>
#include <sys/param.h>

struct sorter {
    struct path_tree *tree;
    struct renumbering numbers; // zeroed if they stay
    ARRAY(struct path_node *) siblings;
};

static uint32_t renumber(const uint32_t *numbers, uint32_t old)
{
    return numbers ? numbers[old] : old;
}

static int compare_siblings(const void *left, const void *right)
{
    const struct path_key *a = &(*(struct path_node *const *)left)->key;
    const struct path_key *b = &(*(struct path_node *const *)right)->key;
    int order = COMPARE(a->call_site, b->call_site);
    order = order ? order : COMPARE(a->function, b->function);
    return order ? order : COMPARE(a->kind, b->kind);
}

static void absorb(struct path_tree *tree, struct path_node *node, struct path_node *twin)
{
    node->calls += twin->calls;
    for (struct path_leaf *leaf; (leaf = twin->leaves);) {
        twin->leaves = leaf->next;
        leaf->next = node->leaves;
        node->leaves = leaf;
    }
    for (struct path_node *child; (child = twin->first_child);) {
        twin->first_child = child->next_sibling;
        path_adopt(node, child);
    }
    path_release_node(tree, twin);
}

static bool sort_children(struct sorter *sorter, struct path_node *parent)
{
    sorter->siblings.count = 0;
    for (struct path_node *node = parent->first_child; node; node = node->next_sibling) {
        node->key.function = renumber(sorter->numbers.functions, node->key.function);
        node->key.call_site = renumber(sorter->numbers.sites, node->key.call_site);
        if (!array_push(&sorter->siblings, node))
            return false;
    }
    array_sort(&sorter->siblings, compare_siblings);
    parent->first_child = NULL;
    for (size_t i = sorter->siblings.count; i-- > 0;) {
        struct path_node *node = sorter->siblings.items[i];
        if (parent->first_child && compare_siblings(&parent->first_child, &node) == 0) {
            absorb(sorter->tree, parent->first_child, node);
            continue;
        }
        node->next_sibling = parent->first_child;
        parent->first_child = node;
    }
    return true;
}

// Merges two sorted lists of leaves, and joins those of one site.
static struct path_leaf *merge_leaves(struct path_tree *tree, struct path_leaf *a,
                                      struct path_leaf *b)
{
    struct path_leaf *first, **link = &first;
    while (a && b) {
        if (a->site == b->site) {
            cost_add(&a->cost, b->cost);
            a->taken += b->taken;
            path_remove_leaf(tree, &b);
            continue;
        }
        bool is_a = a->site < b->site;
        *link = is_a ? a : b;
        link = &(*link)->next;
        a = is_a ? a->next : a;
        b = is_a ? b : b->next;
    }
    *link = a ? a : b;
    return first;
}

// Takes leaves off the node while their numbers fall, and returns them in rising order. A node
// lists its newest leaf first, so code that ran straight through is taken in one go.
static struct path_leaf *take_sorted_leaves(const struct sorter *sorter, struct path_node *node)
{
    struct path_leaf *taken = NULL;
    for (uint32_t limit = UINT32_MAX; node->leaves;) {
        struct path_leaf *leaf = node->leaves;
        uint32_t site = renumber(sorter->numbers.sites, leaf->site);
        if (site >= limit)
            break;
        leaf->site = limit = site;
        node->leaves = leaf->next;
        leaf->next = taken;
        taken = leaf;
    }
    return taken;
}

// A bottom-up merge sort. `pending[n]` is the merger of 2^n sorted lists, or NULL.
static void sort_leaves(const struct sorter *sorter, struct path_node *node)
{
    struct path_leaf *pending[64];
    size_t levels = 0;
    while (node->leaves) {
        struct path_leaf *sorted = take_sorted_leaves(sorter, node);
        size_t level = 0;
        for (; level < levels && pending[level]; level++) {
            sorted = merge_leaves(sorter->tree, pending[level], sorted);
            pending[level] = NULL;
        }
        pending[level] = sorted;
        levels += level == levels;
    }
    for (size_t level = 0; level < levels; level++)
        node->leaves = merge_leaves(sorter->tree, pending[level], node->leaves);
}

static bool sort_node(void *context, struct path_node *node)
{
    __builtin_prefetch(node->first_child);
    sort_leaves(context, node);
    return sort_children(context, node);
}

// path_tree_sum's work is done on the way back, while the node is likely to be in the cache.
static bool sum_node(void *context, struct path_node *node)
{
    (void)context;
    struct cost total = {0};
    uint64_t calls = node->calls;
    for (struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        // A jump may be known only after its instruction was pruned, or after the region has begun.
        leaf->taken = MIN(leaf->taken, leaf->cost.instructions);
        cost_add(&total, leaf->cost);
    }
    for (const struct path_node *child = node->first_child; child; child = child->next_sibling) {
        cost_add(&total, child->total);
        calls += child->nested_calls;
    }
    node->total = total;
    node->nested_calls = calls;
    return true;
}

static bool sort_tree(struct path_tree *tree, struct renumbering numbers,
                      bool leave(void *, struct path_node *))
{
    map_free(&tree->children);
    map_free(&tree->leaves);
    struct sorter sorter = {tree, numbers};
    bool done = sort_children(&sorter, &tree->above) &&
                path_tree_walk(tree, (struct path_visitor){&sorter, sort_node, leave});
    free(sorter.siblings.items);
    return done;
}

bool path_tree_join_roots(struct path_tree *tree, bool is_chosen(void *, struct path_node *),
                          void *context)
{
    struct path_node *chosen = NULL, **link = &tree->above.first_child;
    for (struct path_node *root; (root = *link);) {
        if (!is_chosen(context, root)) {
            link = &root->next_sibling;
            continue;
        }
        *link = root->next_sibling;
        root->next_sibling = chosen;
        chosen = root;
    }
    struct path_node *others = tree->above.first_child;
    tree->above.first_child = chosen;
    bool done = sort_tree(tree, (struct renumbering){0}, NULL);
    if (others) {
        *link = tree->above.first_child;
        tree->above.first_child = others;
    }
    return done;
}

bool path_tree_sort(struct path_tree *tree, struct renumbering numbers)
{
    return sort_tree(tree, numbers, sum_node);
}
