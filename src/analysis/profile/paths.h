// A tree of call paths, with what each address cost on each path.
//
// Functions and sites are the numbers that a profile gives them, from 1. A recursive program makes
// new paths for ever, so the tree can be pruned: see prune.h.
#pragma once

#include "analysis/profile/tally.h"
#include "base/pool.h"

// One address on one path. A sample counts as an instruction. A call log has only time, which is
// charged to each function's first address.
struct path_leaf {
    // 0 holds the costs whose addresses were not kept. While a run is recorded, this is the number
    // of a stretch (recorder.h) of `width` addresses.
    uint32_t site;
    uint16_t width;
    bool is_in_tree;
    struct cost cost;
    uint64_t taken;                 // how often the instruction jumped
    struct path_leaf *next;         // of the same node
    struct path_leaf *followers[2]; // the recorder's cache of the leaves that came next
};

// A function of 0 is the child "(pruned)", which stands for the callees that were not kept.
struct path_key {
    uint32_t function;
    uint32_t call_site; // may be 0; a root has one only in a call log
    uint32_t kind;      // enum frame_kind
};

// One call path. Tasks, trap handlers and sampled functions are roots.
//
// A stub, such as a PLT entry, has a node without children; views of stacks count it in its parent.
//
// A function that calls itself from two sites, as fib does, would need a node for nearly every
// call. So when a call site is already on the path, the node's children go under a stand-in: the
// sibling with the outermost call site between the same two functions. Only the last node of a path
// always has its true call site.
struct path_node {
    struct path_key key;
    uint32_t index;           // unique, and below the tree's `index_limit`
    struct path_node *parent; // NULL for a root
    struct path_node *first_child, *next_sibling;
    struct path_leaf *leaves;

    // The recorder's caches, which pruning empties.
    struct path_node *stand_in;
    struct path_leaf *latest;

    uint64_t calls;
    // After path_tree_sum. Both are 0 for a path that was only taken outside the region.
    struct cost total;
    uint64_t nested_calls; // its own, and all below it

    bool is_in_tree;
    bool is_pinned; // the next pruning must keep it
    bool indexes_children, indexes_leaves;
};

// A zeroed tree is empty.
struct path_tree {
    struct path_node above; // the roots are its children, though it is not their parent
    uint64_t path_count;    // nodes, without those named "(pruned)"
    uint64_t leaf_count;
    uint64_t address_count; // the widths of all leaves
    uint32_t index_limit;

    // Only long lists of siblings or leaves are indexed.
    struct map children, leaves;
    struct pool node_pool, leaf_pool;
};

static const char PATH_PRUNED_NAME[] = "(pruned)";

void path_tree_free(struct path_tree *tree);

// These find a node or leaf, or make an empty one. NULL when memory runs out. `parent` may be NULL.
struct path_node *path_child(struct path_tree *tree, struct path_node *parent, struct path_key key);
struct path_leaf *path_leaf(struct path_tree *tree, struct path_node *node, uint32_t site,
                            uint32_t width);

// These add an empty one without looking, so there may be two equal ones until path_tree_sort. NULL
// when memory runs out.
struct path_node *path_add_child(struct path_tree *tree, struct path_node *parent,
                                 struct path_key key);
struct path_leaf *path_add_leaf(struct path_tree *tree, struct path_node *node, uint32_t site,
                                uint32_t width);

// Takes the leaf at `link` out of its list. The tree's indexes are then stale.
static inline void path_remove_leaf(struct path_tree *tree, struct path_leaf **link)
{
    struct path_leaf *leaf = *link;
    *link = leaf->next;
    tree->leaf_count--;
    tree->address_count -= leaf->width;
    leaf->is_in_tree = false;
}

// For a node that has no leaves or children left, and is in no list.
static inline void path_release_node(struct path_tree *tree, struct path_node *node)
{
    tree->path_count -= node->key.function != 0;
    node->is_in_tree = false;
    node->parent = node;
}

// These move a root with all that it called. Detach it, change its key if need be, and then have
// the new parent adopt it. That may then have two equal children until path_tree_sort.
void path_detach_root(struct path_tree *tree, struct path_node *root);
void path_adopt(struct path_node *parent, struct path_node *node);

// Visits the tree depth first, until a call returns false. Either call may be NULL.
struct path_visitor {
    void *context;
    bool (*enter)(void *context, struct path_node *node);
    bool (*leave)(void *context, struct path_node *node);
};

static inline bool path_tree_walk(const struct path_tree *tree, const struct path_visitor visitor)
{
    for (struct path_node *node = tree->above.first_child; node;) {
        if (visitor.enter && !visitor.enter(visitor.context, node))
            return false;
        struct path_node *next = node->first_child;
        for (; !next && node; node = node->parent) {
            if (visitor.leave && !visitor.leave(visitor.context, node))
                return false;
            next = node->next_sibling;
        }
        node = next;
    }
    return true;
}

// Works out the totals of all nodes.
void path_tree_sum(struct path_tree *tree);

// New numbers by old ones. Both arrays map 0 to 0.
struct renumbering {
    const uint32_t *functions, *sites;
};

// False when memory runs out.
bool path_tree_add(struct path_tree *sum, const struct path_tree *more, struct renumbering numbers);

// Joins equal roots among those that `is_chosen`, and equal paths below them. The indexes and the
// recorder's caches are then stale, until a pruning. False when memory runs out.
bool path_tree_join_roots(struct path_tree *tree, bool is_chosen(void *, struct path_node *),
                          void *context);

// Renumbers the tree, sorts siblings and leaves by their new numbers, joins equal ones, and sums
// it. Nothing may be added afterwards. False when memory runs out.
bool path_tree_sort(struct path_tree *tree, struct renumbering numbers);
