#include "analysis/profile/totals.h"

#include <stdlib.h>

void row_totals_free(struct row_totals *totals)
{
    free(totals->totals.items);
    free(totals->on_path.items);
}

bool row_totals_grow(struct row_totals *totals)
{
    while (totals->on_path.count < totals->index->rows.count) {
        if (!array_push(&totals->totals, (struct cost){0}) || !array_push(&totals->on_path, 0))
            return error_no_memory(totals->index->error);
    }
    return true;
}

bool row_totals_enter(struct row_totals *totals, const struct path_node *node)
{
    const struct row_list *own = rows_of_function(totals->index, node->key.function);
    const struct row_list *call = own ? rows_of_site(totals->index, node->key.call_site) : NULL;
    if (!call || !row_totals_grow(totals))
        return false;
    uint32_t *on_path = totals->on_path.items;
    for (size_t i = 0, count = own->count; i < count; i++)
        on_path[own->rows[i]]++;
    for (size_t i = 0, count = call->count; i < count; i++)
        on_path[call->rows[i]]++;
    return true;
}

static void leave_rows(struct row_totals *totals, const struct row_list *list, struct cost cost)
{
    uint32_t *on_path = totals->on_path.items;
    for (size_t i = 0, count = list->count; i < count; i++) {
        if (--on_path[list->rows[i]] == 0)
            cost_add(&totals->totals.items[list->rows[i]], cost);
    }
}

void row_totals_leave(struct row_totals *totals, const struct path_node *node, struct cost cost)
{
    leave_rows(totals, rows_of_function(totals->index, node->key.function), cost);
    leave_rows(totals, rows_of_site(totals->index, node->key.call_site), cost);
}

bool row_totals_add_site(struct row_totals *totals, uint32_t site, struct cost cost)
{
    const struct row_list *list = rows_of_site(totals->index, site);
    if (!list || !row_totals_grow(totals))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        if (totals->on_path.items[list->rows[i]] == 0)
            cost_add(&totals->totals.items[list->rows[i]], cost);
    }
    return true;
}

static bool add_leaves(void *totals, struct path_node *node)
{
    bool done = row_totals_enter(totals, node);
    for (const struct path_leaf *leaf = node->leaves; done && leaf; leaf = leaf->next)
        done = row_totals_add_site(totals, leaf->site, leaf->cost);
    return done;
}

static bool add_total(void *totals, struct path_node *node)
{
    row_totals_leave(totals, node, node->total);
    return true;
}

bool row_totals_add_tree(struct row_totals *totals, const struct path_tree *tree)
{
    return path_tree_walk(tree, (struct path_visitor){totals, add_leaves, add_total});
}
