// Gives a sum the one order that its contents have, whichever part came first.
#include "analysis/merge/saved_profile.h"

#include <stdlib.h>

static int compare_functions(const void *left, const void *right)
{
    const struct saved_function *a = left, *b = right;
    int order = COMPARE(a->image, b->image);
    order = order ? order : COMPARE(a->start, b->start);
    order = order ? order : COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(a->is_stub, b->is_stub);
    return order || !a->name ? order : strcmp(a->name, b->name);
}

static int compare_sites(const void *left, const void *right)
{
    const struct saved_site *a = left, *b = right;
    int order = COMPARE(a->function, b->function);
    order = order ? order : COMPARE(a->pc, b->pc);
    order = order ? order : COMPARE(a->lacks_pc, b->lacks_pc);
    return order ? order : saved_compare_locations(a->location, b->location);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct saved_node *a = left, *b = right;
    int order = COMPARE(a->parent, b->parent);
    order = order ? order : COMPARE(a->call_site, b->call_site);
    order = order ? order : COMPARE(a->function, b->function);
    return order ? order : COMPARE(a->kind, b->kind);
}

static int compare_interruptions(const void *left, const void *right)
{
    const struct saved_interruption *a = left, *b = right;
    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->handler, b->handler);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(((const struct text *)left)->start, ((const struct text *)right)->start);
}

struct table {
    char *rows;
    size_t count, row_size;
    int (*compare)(const void *left, const void *right);
};

#define TABLE(array, compare)                                                                      \
    ((struct table){(char *)(array).items, (array).count, sizeof *(array).items, compare})

static char *row_numbered(const struct table *table, uint32_t number)
{
    return table->rows + (number - 1) * table->row_size;
}

static int compare_numbered(const void *left, const void *right, void *context)
{
    const struct table *table = context;
    return table->compare(row_numbered(table, *(const uint32_t *)left),
                          row_numbered(table, *(const uint32_t *)right));
}

// The numbers of the rows, in order. Here and below, NULL means that memory ran out.
static uint32_t *sorted_numbers(struct table *table)
{
    uint32_t *order = calloc(table->count + 1, sizeof *order);
    if (!order)
        return NULL;
    for (uint32_t i = 0; i < table->count; i++)
        order[i] = i + 1;
    qsort_r(order, table->count, sizeof *order, compare_numbered, table);
    return order;
}

// Moves the rows into the order, which it frees. Returns their new numbers, by the old ones.
static uint32_t *rearrange(const struct table *table, uint32_t *order)
{
    uint32_t *numbers = order ? calloc(table->count + 1, sizeof *numbers) : NULL;
    char *moved = numbers ? calloc(table->count + 1, table->row_size) : NULL;
    for (uint32_t i = 0; moved && i < table->count; i++) {
        memcpy(moved + i * table->row_size, row_numbered(table, order[i]), table->row_size);
        numbers[order[i]] = i + 1;
    }
    if (moved && table->count > 0)
        memcpy(table->rows, moved, table->count * table->row_size);
    if (!moved) {
        free(numbers);
        numbers = NULL;
    }
    free(moved);
    free(order);
    return numbers;
}

static uint32_t *sort_rows(struct table table)
{
    return rearrange(&table, sorted_numbers(&table));
}

// Breadth first, so that a node's place depends only on its path.
static uint32_t *sort_nodes(struct saved_profile *saved)
{
    struct table table = TABLE(saved->nodes, compare_nodes);
    const struct saved_node *nodes = saved->nodes.items;
    uint32_t *families = sorted_numbers(&table);
    uint32_t *first_child = calloc(table.count + 1, sizeof *first_child); // in `families`
    uint32_t *order = families && first_child ? calloc(table.count + 1, sizeof *order) : NULL;
    for (uint32_t i = (uint32_t)table.count; order && i-- > 0;)
        first_child[nodes[families[i] - 1].parent] = i;
    for (size_t visited = 0, listed = 0; order && listed < table.count; visited++) {
        uint32_t parent = visited ? order[visited - 1] : 0;
        for (size_t i = first_child[parent];
             i < table.count && nodes[families[i] - 1].parent == parent; i++)
            order[listed++] = families[i];
    }
    free(families);
    free(first_child);
    return rearrange(&table, order);
}

// A counting sort, which keeps the order of equals. `most` is the largest number in the column.
static bool sort_leaves_by(struct saved_profile *saved,
                           uint32_t (*column)(const struct saved_leaf *), size_t most)
{
    size_t count = saved->leaves.count;
    size_t *places = calloc(most + 2, sizeof *places);
    struct saved_leaf *sorted = places ? calloc(count + 1, sizeof *sorted) : NULL;
    if (sorted) {
        struct saved_leaf *leaves = saved->leaves.items;
        for (size_t i = 0; i < count; i++)
            places[column(&leaves[i]) + 1]++;
        for (size_t number = 1; number <= most; number++)
            places[number] += places[number - 1];
        for (size_t i = 0; i < count; i++)
            sorted[places[column(&leaves[i])]++] = leaves[i];
        free(leaves);
        saved->leaves.items = sorted;
        saved->leaves.capacity = count + 1;
    }
    free(places);
    return sorted != NULL;
}

static uint32_t site_of(const struct saved_leaf *leaf)
{
    return leaf->site;
}

static uint32_t node_of(const struct saved_leaf *leaf)
{
    return leaf->node;
}

// Even one run may have a path twice, and with it a leaf: see profile_adopt.
static void join_equal_leaves(struct saved_profile *saved)
{
    struct saved_leaf *leaves = saved->leaves.items;
    size_t kept = 0;
    for (size_t i = 0; i < saved->leaves.count; i++) {
        struct saved_leaf *last = kept > 0 ? &leaves[kept - 1] : NULL;
        if (last && last->node == leaves[i].node && last->site == leaves[i].site) {
            cost_add(&last->cost, leaves[i].cost);
            last->taken += leaves[i].taken;
        } else {
            leaves[kept++] = leaves[i];
        }
    }
    saved->leaves.count = kept;
}

static bool sort_leaves(struct saved_profile *saved)
{
    if (!sort_leaves_by(saved, site_of, saved->sites.count) ||
        !sort_leaves_by(saved, node_of, saved->nodes.count))
        return false;
    join_equal_leaves(saved);
    return true;
}

static bool sort_tables(struct saved_profile *saved)
{
    uint32_t *functions = sort_rows(TABLE(saved->functions, compare_functions));
    for (size_t i = 0; functions && i < saved->sites.count; i++)
        saved->sites.items[i].function = functions[saved->sites.items[i].function];
    for (size_t i = 0; functions && i < saved->interruptions.count; i++) {
        struct saved_interruption *trap = &saved->interruptions.items[i];
        trap->function = functions[trap->function];
        trap->handler = functions[trap->handler];
    }
    uint32_t *sites = functions ? sort_rows(TABLE(saved->sites, compare_sites)) : NULL;
    for (size_t i = 0; sites && i < saved->nodes.count; i++) {
        struct saved_node *node = &saved->nodes.items[i];
        node->call_site = sites[node->call_site];
        node->function = functions[node->function];
    }
    uint32_t *nodes = sites ? sort_nodes(saved) : NULL;
    for (size_t i = 0; nodes && i < saved->nodes.count; i++)
        saved->nodes.items[i].parent = nodes[saved->nodes.items[i].parent];
    for (size_t i = 0; nodes && i < saved->leaves.count; i++) {
        struct saved_leaf *leaf = &saved->leaves.items[i];
        leaf->node = nodes[leaf->node];
        leaf->site = sites[leaf->site];
    }
    array_sort(&saved->interruptions, compare_interruptions);
    bool done = nodes && sort_leaves(saved);
    free(functions);
    free(sites);
    free(nodes);
    return done;
}

static bool join_formats(struct profile_sum *sum)
{
    struct buffer joined = {0};
    array_sort(&sum->formats.list, compare_texts);
    for (size_t i = 0; i < sum->formats.list.count; i++)
        buffer_printf(&joined, "%s%s", i ? ", " : "", sum->formats.list.items[i].start);
    struct provenance *provenance = &sum->saved.provenance;
    provenance->formats = joined.failed ? NULL : provenance_keep(provenance, buffer_text(&joined));
    buffer_free(&joined);
    return provenance->formats != NULL;
}

static void drop_missing_clocks(struct profile_sum *sum)
{
    struct saved_profile *saved = &sum->saved;
    // Each format of instructions has its own unit of time. That of call logs is the nanosecond.
    if (sum->formats.list.count > 1 && !(saved->content & CONTENT_CALLS))
        saved->provenance.missing_clocks |= CONTENT_TIME;
    saved->content &= ~saved->provenance.missing_clocks;
    for (size_t i = 0; i < saved->leaves.count; i++) {
        struct cost *cost = &saved->leaves.items[i].cost;
        cost->cycles = saved->content & CONTENT_CYCLES ? cost->cycles : 0;
        cost->time = saved->content & CONTENT_TIME ? cost->time : 0;
    }
}

bool profile_sum_canonicalize(struct profile_sum *sum, struct error *error)
{
    // Their memory is better spent on sorting.
    names_free(&sum->site_keys);
    names_free(&sum->node_keys);
    map_free(&sum->leaves);
    drop_missing_clocks(sum);
    return (join_formats(sum) && sort_tables(&sum->saved)) || error_no_memory(error);
}
