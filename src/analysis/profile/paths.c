#include "analysis/profile/paths.h"

#include <stdlib.h>

enum {
    LONGEST_SEARCH = 24 // of a list; a longer one gets an index
};

void path_tree_free(struct path_tree *tree)
{
    map_free(&tree->children);
    map_free(&tree->leaves);
    pool_free(&tree->node_pool);
    pool_free(&tree->leaf_pool);
    *tree = (struct path_tree){0};
}

static bool has_key(const struct path_node *node, struct path_key key)
{
    return node->key.function == key.function && node->key.call_site == key.call_site &&
           node->key.kind == key.kind;
}

static uint64_t hash_child(const struct path_node *parent, struct path_key key)
{
    uint64_t number = parent ? parent->index + 1 : 0;
    return (number << 32 | key.call_site) * 0xff51afd7ed558ccd + ((uint64_t)key.function << 2) +
           key.kind;
}

static bool index_children(struct path_tree *tree, struct path_node *holder)
{
    for (struct path_node *node = holder->first_child; node; node = node->next_sibling) {
        if (!map_put_pointer(&tree->children, hash_child(node->parent, node->key), node))
            return false;
    }
    return holder->indexes_children = true;
}

struct path_node *path_add_child(struct path_tree *tree, struct path_node *parent,
                                 struct path_key key)
{
    struct path_node *holder = parent ? parent : &tree->above;
    struct path_node *node =
        pool_take(&tree->node_pool, sizeof *node, offsetof(struct path_node, is_in_tree));
    if (!node)
        return NULL;
    // A place keeps its index. One that was never used has no parent, unlike a released node.
    uint32_t index = node->parent ? node->index : tree->index_limit++;
    *node = (struct path_node){key, index, parent, .next_sibling = holder->first_child,
                               .is_in_tree = true};
    holder->first_child = node;
    tree->path_count += key.function != 0;
    return !holder->indexes_children ||
                   map_put_pointer(&tree->children, hash_child(parent, key), node)
               ? node
               : NULL;
}

struct path_node *path_child(struct path_tree *tree, struct path_node *parent, struct path_key key)
{
    struct path_node *holder = parent ? parent : &tree->above, *node;
    if (holder->indexes_children) {
        if (!(node = map_get_pointer(&tree->children, hash_child(parent, key))))
            return path_add_child(tree, parent, key);
        if (node->parent == parent && has_key(node, key))
            return node;
        // Two hashes collide, or the node has been adopted. The list decides.
    }
    size_t length = 0;
    for (node = holder->first_child; node && !has_key(node, key); node = node->next_sibling)
        length++;
    if (length > LONGEST_SEARCH && !holder->indexes_children && !index_children(tree, holder))
        return NULL;
    return node ? node : path_add_child(tree, parent, key);
}

static uint64_t leaf_key(const struct path_node *node, uint32_t site)
{
    return (uint64_t)node->index << 32 | site;
}

struct path_leaf *path_add_leaf(struct path_tree *tree, struct path_node *node, uint32_t site,
                                uint32_t width)
{
    struct path_leaf *leaf =
        pool_take(&tree->leaf_pool, sizeof *leaf, offsetof(struct path_leaf, is_in_tree));
    if (!leaf)
        return NULL;
    *leaf = (struct path_leaf){site, site ? (uint16_t)width : 0, true, .next = node->leaves};
    node->leaves = leaf;
    tree->leaf_count++;
    tree->address_count += leaf->width;
    return !node->indexes_leaves || map_put_pointer(&tree->leaves, leaf_key(node, site), leaf)
               ? leaf
               : NULL;
}

static bool index_leaves(struct path_tree *tree, struct path_node *node)
{
    for (struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        if (!map_put_pointer(&tree->leaves, leaf_key(node, leaf->site), leaf))
            return false;
    }
    return node->indexes_leaves = true;
}

struct path_leaf *path_leaf(struct path_tree *tree, struct path_node *node, uint32_t site,
                            uint32_t width)
{
    struct path_leaf *leaf;
    if (node->indexes_leaves) {
        leaf = map_get_pointer(&tree->leaves, leaf_key(node, site));
    } else {
        size_t length = 0;
        for (leaf = node->leaves; leaf && leaf->site != site; leaf = leaf->next)
            length++;
        if (length > LONGEST_SEARCH && !index_leaves(tree, node))
            return NULL;
    }
    return leaf ? leaf : path_add_leaf(tree, node, site, width);
}

void path_detach_root(struct path_tree *tree, struct path_node *root)
{
    struct path_node **link = &tree->above.first_child;
    while (*link != root)
        link = &(*link)->next_sibling;
    *link = root->next_sibling;
    root->parent = root; // so that no search for a root finds it
}

void path_adopt(struct path_node *parent, struct path_node *node)
{
    node->parent = parent;
    node->next_sibling = parent->first_child;
    parent->first_child = node;
}

static bool sum_leaves(void *context, struct path_node *node)
{
    (void)context;
    struct cost total = {0};
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next)
        cost_add(&total, leaf->cost);
    node->total = total;
    node->nested_calls = node->calls;
    return true;
}

static bool add_to_parent(void *context, struct path_node *node)
{
    (void)context;
    if (node->parent) {
        cost_add(&node->parent->total, node->total);
        node->parent->nested_calls += node->nested_calls;
    }
    return true;
}

void path_tree_sum(struct path_tree *tree)
{
    path_tree_walk(tree, (struct path_visitor){NULL, sum_leaves, add_to_parent});
}

struct tree_addition {
    struct path_tree *sum;
    struct renumbering numbers;
    struct path_node *at; // in the sum
};

static bool add_node(void *context, struct path_node *more)
{
    struct tree_addition *addition = context;
    struct renumbering numbers = addition->numbers;
    struct path_key key = {numbers.functions[more->key.function],
                           numbers.sites[more->key.call_site], more->key.kind};
    struct path_node *node = addition->at = path_child(addition->sum, addition->at, key);
    if (!node)
        return false;
    node->calls += more->calls;
    bool is_fresh = !node->leaves;
    for (const struct path_leaf *each = more->leaves; each; each = each->next) {
        struct path_leaf *leaf = (is_fresh ? path_add_leaf : path_leaf)(
            addition->sum, node, numbers.sites[each->site], 1);
        if (!leaf)
            return false;
        cost_add(&leaf->cost, each->cost);
        leaf->taken += each->taken;
    }
    return true;
}

static bool leave_node(void *context, struct path_node *more)
{
    (void)more;
    struct tree_addition *addition = context;
    addition->at = addition->at->parent;
    return true;
}

bool path_tree_add(struct path_tree *sum, const struct path_tree *more, struct renumbering numbers)
{
    struct tree_addition addition = {sum, numbers};
    return path_tree_walk(more, (struct path_visitor){&addition, add_node, leave_node});
}
