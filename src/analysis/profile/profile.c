#include "analysis/profile/profile.h"

#include <stdlib.h>

struct profile *profile_create(struct code *code, struct error *error)
{
    if (!code)
        return NULL;
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        code_free(code);
        error_no_memory(error);
        return NULL;
    }
    profile->code = code;
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    code_free(profile->code);
    program_free(profile->own_program);
    provenance_free(&profile->provenance);
    free(profile->function_ranks);
    free(profile->site_ranks);
    free(profile->nodes.items);
    free(profile->interruptions.items);
    map_free(&profile->nodes_by_key);
    map_free(&profile->leaves_by_key);
    map_free(&profile->interruptions_by_key);
    arena_free(&profile->storage);
    free(profile);
}

// Nodes whose keys collide take the keys that follow. Leaves `key` at the match or a free key.
static struct profile_node *find_node(const struct profile *profile,
                                      const struct profile_node *model, uint64_t *key)
{
    uint64_t parent = model->parent ? model->parent->index + 1 : 0;
    uint64_t site = model->call_site ? model->call_site->index + 1 : 0;
    *key = (parent << 32 | site) * 0xff51afd7ed558ccd + ((uint64_t)model->function->index << 2) +
           model->kind;
    for (struct profile_node *node; (node = map_get_pointer(&profile->nodes_by_key, *key));
         ++*key) {
        if (node->parent == model->parent && node->call_site == model->call_site &&
            node->function == model->function && node->kind == model->kind)
            return node;
    }
    return NULL;
}

struct profile_node *profile_node(struct profile *profile, struct profile_node *parent,
                                  const struct site *call_site, const struct function *function,
                                  enum frame_kind kind)
{
    struct profile_node model = {parent, call_site, function, kind, (uint32_t)profile->nodes.count};
    uint64_t key;
    struct profile_node *node = find_node(profile, &model, &key);
    if (node)
        return node;
    node = arena_copy(&profile->storage, &model, sizeof model);
    return node && array_push(&profile->nodes, node) &&
                   map_put_pointer(&profile->nodes_by_key, key, node)
               ? node
               : NULL;
}

void profile_detach(struct profile *profile, const struct profile_node *node)
{
    uint64_t key;
    if (find_node(profile, node, &key) == node)
        map_remove(&profile->nodes_by_key, key);
}

bool profile_adopt(struct profile *profile, struct profile_node *parent, struct profile_node *node)
{
    // If the parent already has such a child, it has two until profile_canonicalize joins them.
    uint64_t key;
    node->parent = parent;
    return find_node(profile, node, &key) || map_put_pointer(&profile->nodes_by_key, key, node);
}

struct profile_leaf *profile_append_leaf(struct profile *profile, struct profile_node *node,
                                         const struct site *site)
{
    struct profile_leaf *leaf = arena_allocate(&profile->storage, sizeof *leaf);
    if (!leaf)
        return NULL;
    *leaf = (struct profile_leaf){.site = site, .node = node, .next = node->leaves};
    return node->leaves = leaf;
}

struct profile_leaf *profile_leaf(struct profile *profile, struct profile_node *node,
                                  const struct site *site)
{
    uint64_t key = (uint64_t)node->index << 32 | site->index;
    struct profile_leaf *leaf = map_get_pointer(&profile->leaves_by_key, key);
    if (leaf)
        return leaf;
    leaf = profile_append_leaf(profile, node, site);
    return leaf && map_put_pointer(&profile->leaves_by_key, key, leaf) ? leaf : NULL;
}

bool profile_add_interruptions(struct profile *profile, struct profile_interruption more)
{
    uint64_t key = (uint64_t)more.function->index << 32 | more.handler->index;
    uint64_t number = map_get(&profile->interruptions_by_key, key);
    if (number) {
        profile->interruptions.items[number - 1].count += more.count;
        return true;
    }
    return array_push(&profile->interruptions, more) &&
           map_put(&profile->interruptions_by_key, key, profile->interruptions.count);
}

bool profile_walk(const struct profile *profile, const struct profile_visitor *visitor)
{
    for (struct profile_node *node = profile->first_root; node;) {
        if (visitor->enter && !visitor->enter(visitor->context, node))
            return false;
        struct profile_node *next = node->first_child;
        for (; !next && node; node = node->parent) {
            if (visitor->leave && !visitor->leave(visitor->context, node))
                return false;
            next = node->next_sibling;
        }
        node = next;
    }
    return true;
}

static bool sum_node(void *context, struct profile_node *node)
{
    struct profile *profile = context;
    for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        cost_add(&node->self, leaf->cost);
        if (leaf->site->function->kind == FUNCTION_OUTSIDE)
            cost_add(&profile->outside, leaf->cost);
        if (leaf->site->function->kind == FUNCTION_NAMELESS)
            cost_add(&profile->nameless, leaf->cost);
    }
    cost_add(&node->total, node->self);
    cost_add(node->parent ? &node->parent->total : &profile->total, node->total);
    return true;
}

void profile_finish(struct profile *profile)
{
    map_free(&profile->nodes_by_key);
    map_free(&profile->leaves_by_key);
    for (size_t i = profile->nodes.count; i-- > 0;) {
        struct profile_node *node = profile->nodes.items[i];
        struct profile_node **first =
            node->parent ? &node->parent->first_child : &profile->first_root;
        node->next_sibling = *first;
        *first = node;
    }
    profile_walk(profile, &(struct profile_visitor){profile, .leave = sum_node});
}

static int compare_addresses(const void *left, const void *right, void *profile)
{
    const struct site *a = ((const struct site_sum *)left)->site;
    const struct site *b = ((const struct site_sum *)right)->site;
    return a->pc != b->pc ? COMPARE(a->pc, b->pc)
                          : COMPARE(profile_site_rank(profile, a), profile_site_rank(profile, b));
}

bool profile_costs_by_site(const struct profile *profile, site_sums *sums)
{
    sums->capacity = profile->code->site_count + 1;
    if (!(sums->items = calloc(sums->capacity, sizeof *sums->items)))
        return false;
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct profile_node *node = profile->nodes.items[i];
        for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
            struct site_sum *sum = &sums->items[leaf->site->index];
            sum->site = leaf->site;
            sum->function = node->function;
            cost_add(&sum->cost, leaf->cost);
            sum->taken += leaf->taken;
        }
    }
    for (size_t i = 0; i < profile->code->site_count; i++) {
        if (sums->items[i].cost.instructions > 0)
            sums->items[sums->count++] = sums->items[i];
    }
    qsort_r(sums->items, sums->count, sizeof *sums->items, compare_addresses, (void *)profile);
    return true;
}

struct profile *profile_of_run(struct run *run, unsigned needs,
                               const struct profile_watcher *watcher, struct error *error)
{
    struct profile *profile = profile_create(run_take_code(run, error), error);
    if (!profile)
        return NULL;
    profile->watcher = watcher;
    if (!profile_record(profile, run, needs, error)) {
        profile_free(profile);
        return NULL;
    }
    profile->watcher = NULL;
    profile_finish(profile);
    return profile;
}
