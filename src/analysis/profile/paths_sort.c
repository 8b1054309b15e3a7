// Puts a tree of paths in canonical order, in place. See path_tree_sort.
#include "analysis/profile/paths.h"

#include <stdlib.h>
#include <sys/param.h>

struct sorter {
    struct path_tree *tree;
    struct renumbering numbers;
    ARRAY(struct path_node *) siblings;
};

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
    tree->path_count -= twin->key.function != 0;
}

static bool sort_children(struct sorter *sorter, struct path_node *parent)
{
    sorter->siblings.count = 0;
    for (struct path_node *node = parent->first_child; node; node = node->next_sibling) {
        node->key.function = sorter->numbers.functions[node->key.function];
        node->key.call_site = sorter->numbers.sites[node->key.call_site];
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
        uint32_t site = sorter->numbers.sites[leaf->site];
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
    sort_leaves(context, node);
    // A jump may be known only after its instruction was pruned, or after the region has begun.
    for (struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next)
        leaf->taken = MIN(leaf->taken, leaf->cost.instructions);
    return sort_children(context, node);
}

bool path_tree_sort(struct path_tree *tree, struct renumbering numbers)
{
    map_free(&tree->children);
    map_free(&tree->leaves);
    struct sorter sorter = {tree, numbers};
    bool done = sort_children(&sorter, &tree->above) &&
                path_tree_walk(tree, (struct path_visitor){&sorter, sort_node});
    free(sorter.siblings.items);
    path_tree_sum(tree);
    return done;
}
