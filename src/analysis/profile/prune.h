// Keeps a tree of paths within a budget, while the totals of all rows stay exact.
//
// The lightest paths go into a child "(pruned)" of their caller, and the lightest leaves into their
// node's leaf without an address. Roots stay. A row that only the pruned part was in would lose
// that much of its total, so this is worked out, and kept in TABLE_OF_PRUNED_TOTALS.
#pragma once

#include "analysis/profile/totals.h"

struct path_budget {
    uint64_t paths, addresses;
};

static inline struct path_budget path_budget_of(const struct profile_detail *detail)
{
    bool has_limit = detail->max_paths > 0 && detail->max_paths < UINT64_MAX / ADDRESSES_PER_PATH;
    return has_limit
               ? (struct path_budget){detail->max_paths, detail->max_paths * ADDRESSES_PER_PATH}
               : (struct path_budget){UINT64_MAX, UINT64_MAX};
}

static inline bool path_tree_exceeds(const struct path_tree *tree, struct path_budget budget)
{
    return tree->path_count > budget.paths || tree->address_count > budget.addresses;
}

// What to prune to while more is to come, so that the next pruning is far off.
static inline struct path_budget path_budget_with_room(const struct path_tree *tree,
                                                       struct path_budget budget)
{
    return (struct path_budget){budget.paths >> (tree->path_count > budget.paths),
                                budget.addresses >> (tree->address_count > budget.addresses)};
}

struct pruning {
    struct row_totals *lost; // zero before and after
    void *context;
    // Adds a leaf to `lost`. If NULL, leaves are sites.
    bool (*add_leaf)(void *context, const struct path_leaf *leaf);
    // The table that gets what was lost below this root.
    struct tallies *(*table_of)(void *context, struct path_node *root);
};

// Makes the next pruning keep the node and its callers, even beyond the budget.
static inline void path_pin(struct path_node *node)
{
    for (; node && !node->is_pinned; node = node->parent)
        node->is_pinned = true;
}

// On failure the tree can only be freed, and the error is that of the rows' index.
bool path_tree_prune(struct path_tree *tree, struct path_budget budget,
                     const struct pruning *pruning);

// The same for a profile whose leaves are sites.
bool profile_prune(struct profile *profile, const struct profile_detail *detail,
                   struct path_budget budget, struct error *error);
