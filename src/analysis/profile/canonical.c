// Puts a profile in canonical order, in place. See profile_canonicalize.
#include "analysis/profile/profile.h"

#include <stdlib.h>

// The functions and sites that the profile refers to.
struct used_code {
    ARRAY(const struct function *) functions;
    ARRAY(const struct site *) sites; // by rank, once ranked
};

static int compare_functions(const void *left, const void *right, void *program)
{
    const struct function *a = *(const struct function *const *)left;
    const struct function *b = *(const struct function *const *)right;
    int order =
        COMPARE(program_image_number(program, a->image), program_image_number(program, b->image));
    order = order ? order : COMPARE(function_linked_start(a), function_linked_start(b));
    order = order ? order : COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(a->is_stub, b->is_stub);
    return order ? order : strcmp(a->name, b->name);
}

// Sites that are equal here show as one row.
static int compare_places(const struct profile *profile, const struct site *a, const struct site *b)
{
    int order = COMPARE(profile_function_rank(profile, a->function),
                        profile_function_rank(profile, b->function));
    order = order ? order : COMPARE(site_linked_address(a), site_linked_address(b));
    order = order ? order : COMPARE(a->lacks_pc, b->lacks_pc);
    if (order || !a->stated || !b->stated)
        return order;
    order = compare_optional_strings(a->stated->path, b->stated->path);
    return order ? order : COMPARE(a->stated->line, b->stated->line);
}

// Of the sites at one place, the first stands for all. A sum chooses their text in the same way.
static int compare_sites(const void *left, const void *right, void *profile)
{
    const struct site *a = *(const struct site *const *)left;
    const struct site *b = *(const struct site *const *)right;
    int order = compare_places(profile, a, b);
    return order ? order : compare_optional_strings(a->assembly, b->assembly);
}

static int compare_siblings(const void *left, const void *right, void *profile)
{
    const struct profile_node *a = *(struct profile_node *const *)left;
    const struct profile_node *b = *(struct profile_node *const *)right;
    int order =
        COMPARE(profile_site_rank(profile, a->call_site), profile_site_rank(profile, b->call_site));
    order = order ? order
                  : COMPARE(profile_function_rank(profile, a->function),
                            profile_function_rank(profile, b->function));
    return order ? order : COMPARE(a->kind, b->kind);
}

static int compare_interruptions(const void *left, const void *right, void *profile)
{
    const struct profile_interruption *a = left, *b = right;
    int order = COMPARE(profile_function_rank(profile, a->function),
                        profile_function_rank(profile, b->function));
    return order ? order
                 : COMPARE(profile_function_rank(profile, a->handler),
                           profile_function_rank(profile, b->handler));
}

// Until the ranks are known, a rank of 1 marks what has been listed.
static void use_function(struct profile *profile, struct used_code *used,
                         const struct function *function)
{
    if (!profile->function_ranks[function->index])
        used->functions.items[used->functions.count++] = function;
    profile->function_ranks[function->index] = 1;
}

static void use_site(struct profile *profile, struct used_code *used, const struct site *site)
{
    if (!site || profile->site_ranks[site->index])
        return;
    profile->site_ranks[site->index] = 1;
    used->sites.items[used->sites.count++] = site;
    use_function(profile, used, site->function);
}

static void list_used_code(struct profile *profile, struct used_code *used)
{
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct profile_node *node = profile->nodes.items[i];
        use_function(profile, used, node->function);
        use_site(profile, used, node->call_site);
        for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next)
            use_site(profile, used, leaf->site);
    }
    for (size_t i = 0; i < profile->interruptions.count; i++) {
        use_function(profile, used, profile->interruptions.items[i].function);
        use_function(profile, used, profile->interruptions.items[i].handler);
    }
}

// Leaves one site for each rank in `used`.
static void rank_code(struct profile *profile, struct used_code *used)
{
    const struct function **functions = used->functions.items;
    qsort_r(functions, used->functions.count, sizeof *functions, compare_functions,
            profile->code->program);
    for (uint32_t i = 0; i < used->functions.count; i++)
        profile->function_ranks[functions[i]->index] = i + 1;

    const struct site **sites = used->sites.items;
    qsort_r(sites, used->sites.count, sizeof *sites, compare_sites, profile);
    uint32_t rank = 0;
    for (size_t i = 0; i < used->sites.count; i++) {
        if (rank == 0 || compare_places(profile, sites[rank - 1], sites[i]) != 0)
            sites[rank++] = sites[i];
        profile->site_ranks[sites[i]->index] = rank;
    }
    used->sites.count = rank;
}

static void absorb(struct profile_node *node, struct profile_node *twin)
{
    node->calls += twin->calls;
    cost_add(&node->self, twin->self);
    cost_add(&node->total, twin->total);
    for (struct profile_leaf *leaf; (leaf = twin->leaves);) {
        twin->leaves = leaf->next;
        leaf->next = node->leaves;
        node->leaves = leaf;
    }
    for (struct profile_node *child; (child = twin->first_child);) {
        twin->first_child = child->next_sibling;
        child->next_sibling = node->first_child;
        child->parent = node;
        node->first_child = child;
    }
    twin->index = node->index;
}

// Sorts a list of siblings, joins equal ones, and appends the rest to `profile->nodes`.
static void list_siblings(struct profile *profile, const struct used_code *used,
                          struct profile_node **link)
{
    struct profile_node **siblings = profile->nodes.items + profile->nodes.count, *previous = NULL;
    size_t count = 0;
    for (struct profile_node *node = *link; node; node = node->next_sibling)
        siblings[count++] = node;
    qsort_r(siblings, count, sizeof *siblings, compare_siblings, profile);
    for (size_t i = 0; i < count; i++) {
        struct profile_node *node = siblings[i];
        if (previous && compare_siblings(&previous, &node, profile) == 0) {
            absorb(previous, node);
            continue;
        }
        if (node->call_site)
            node->call_site = used->sites.items[profile_site_rank(profile, node->call_site) - 1];
        node->index = (uint32_t)profile->nodes.count;
        *link = previous = profile->nodes.items[profile->nodes.count++] = node;
        link = &node->next_sibling;
    }
    *link = NULL;
}

// Merges two sorted lists of leaves, and joins those of one site.
static struct profile_leaf *merge_leaves(const struct profile *profile, struct profile_leaf *a,
                                         struct profile_leaf *b)
{
    struct profile_leaf *first, **link = &first;
    while (a && b) {
        if (a->site == b->site) {
            cost_add(&a->cost, b->cost);
            a->taken += b->taken;
            b = b->next;
            continue;
        }
        bool is_a = profile_site_rank(profile, a->site) < profile_site_rank(profile, b->site);
        *link = is_a ? a : b;
        link = &(*link)->next;
        a = is_a ? a->next : a;
        b = is_a ? b : b->next;
    }
    *link = a ? a : b;
    return first;
}

// Takes leaves off the node while their ranks fall, and returns them in rising order. A node lists
// its newest leaf first, so code that ran straight through is taken in one go.
static struct profile_leaf *take_sorted_leaves(const struct profile *profile,
                                               const struct used_code *used,
                                               struct profile_node *node)
{
    struct profile_leaf *taken = NULL;
    for (uint32_t limit = UINT32_MAX; node->leaves;) {
        struct profile_leaf *leaf = node->leaves;
        uint32_t rank = profile_site_rank(profile, leaf->site);
        if (rank >= limit)
            break;
        limit = rank;
        node->leaves = leaf->next;
        leaf->site = used->sites.items[rank - 1];
        leaf->node = node;
        leaf->next = taken;
        taken = leaf;
    }
    return taken;
}

// A bottom-up merge sort. `pending[n]` is the merger of 2^n sorted lists, or NULL.
static void sort_leaves(const struct profile *profile, const struct used_code *used,
                        struct profile_node *node)
{
    struct profile_leaf *pending[64];
    size_t levels = 0;
    while (node->leaves) {
        struct profile_leaf *sorted = take_sorted_leaves(profile, used, node);
        size_t level = 0;
        for (; level < levels && pending[level]; level++) {
            sorted = merge_leaves(profile, pending[level], sorted);
            pending[level] = NULL;
        }
        pending[level] = sorted;
        levels += level == levels;
    }
    for (size_t level = 0; level < levels; level++)
        node->leaves = merge_leaves(profile, pending[level], node->leaves);
}

// Breadth first, so that a node's index depends only on the paths.
static void sort_tree(struct profile *profile, const struct used_code *used)
{
    profile->nodes.count = 0;
    if (profile->first_root)
        list_siblings(profile, used, &profile->first_root);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        struct profile_node *node = profile->nodes.items[i];
        sort_leaves(profile, used, node);
        if (node->first_child)
            list_siblings(profile, used, &node->first_child);
    }
}

bool profile_canonicalize(struct profile *profile, struct error *error)
{
    size_t functions = profile->code->functions.count + 1, sites = profile->code->site_count + 1;
    struct used_code used = {0};
    profile->function_ranks = calloc(functions, sizeof *profile->function_ranks);
    profile->site_ranks = calloc(sites, sizeof *profile->site_ranks);
    bool done = profile->function_ranks && profile->site_ranks &&
                array_reserve(&used.functions, functions) && array_reserve(&used.sites, sites);
    if (done) {
        list_used_code(profile, &used);
        rank_code(profile, &used);
        sort_tree(profile, &used);
        if (profile->interruptions.count > 0)
            qsort_r(profile->interruptions.items, profile->interruptions.count,
                    sizeof *profile->interruptions.items, compare_interruptions, profile);
    }
    free(used.functions.items);
    free(used.sites.items);
    return done || error_no_memory(error);
}
