#include "analysis/mem/variables.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CHUNK_SIZE = 64,
    PAGE_BYTES = 4096
};

// Two variables may share a name, and a struct shares its address with its first field, so the key
// is both: the name, a NUL, and the address.
static struct variable_stats *open_stats(struct variables *variables,
                                         const struct variable *variable, uint64_t address)
{
    bool is_field = variable->name && variables->by_field && variable->field[0];
    uint64_t start = !variable->name ? address / PAGE_BYTES
                     : is_field      ? variable->field_start
                                     : variable->start;
    struct buffer *key = &variables->key;
    key->length = 0;
    if (variable->name)
        buffer_add(key, program_display_name(variables->program, variable->name));
    if (is_field)
        buffer_add(key, variable->field);
    buffer_add_char(key, '\0');
    buffer_add_bytes(key, &start, sizeof start);
    size_t number;
    if (key->failed || !names_add(&variables->keys, buffer_text(key), &number))
        return NULL;
    if (number < variables->all_stats.count)
        return variables->all_stats.items[number];

    struct variable_stats fresh = {.first = UINT64_MAX};
    if (variable->name) {
        fresh.name = variables->keys.list.items[number].start;
        fresh.first = start;
        fresh.last = start + MAX(is_field ? variable->field_size : variable->size, 1) - 1;
    }
    struct variable_stats *stats = arena_copy(&variables->storage, &fresh, sizeof fresh);
    return stats && array_push(&variables->all_stats, stats) ? stats : NULL;
}

static bool is_same_holder(const struct variable *a, const struct variable *b)
{
    if (!a->name || !b->name)
        return a->name == b->name;
    return a->name == b->name && a->start == b->start && a->field_start == b->field_start &&
           a->field_size == b->field_size;
}

static struct variable_stats **survey_chunk(struct variables *variables, uint64_t number,
                                            struct error *error)
{
    struct variable_stats *all_stats[CHUNK_SIZE];
    struct variable previous = {0};
    bool is_uniform = true;
    for (size_t i = 0; i < CHUNK_SIZE; i++) {
        uint64_t address = number * CHUNK_SIZE + i;
        struct variable variable = {0};
        if (variables->program &&
            !program_variable_at(variables->program, address, &variable, error))
            return NULL;
        all_stats[i] = i > 0 && is_same_holder(&variable, &previous)
                           ? all_stats[i - 1]
                           : open_stats(variables, &variable, address);
        if (!all_stats[i]) {
            error_no_memory(error);
            return NULL;
        }
        is_uniform &= all_stats[i] == all_stats[0];
        previous = variable;
    }
    struct variable_stats **chunk = is_uniform ? all_stats[0]->whole_chunk : NULL;
    if (!chunk)
        chunk = arena_copy(&variables->storage, all_stats, sizeof all_stats);
    if (is_uniform)
        all_stats[0]->whole_chunk = chunk;
    if (chunk && map_put_pointer(&variables->chunks, number, chunk))
        return chunk;
    error_no_memory(error);
    return NULL;
}

static struct variable_stats *open_bare_page(struct variables *variables, uint64_t page)
{
    // Rows of adjacent pages are joined in the end, so a large array needs only one from the start.
    struct variable_stats *stats = map_get_pointer(&variables->bare_pages, page - 1);
    stats = stats ? stats : map_get_pointer(&variables->bare_pages, page + 1);
    stats = stats ? stats : open_stats(variables, &(struct variable){0}, page * PAGE_BYTES);
    return stats && map_put_pointer(&variables->bare_pages, page, stats) ? stats : NULL;
}

// Finds the stats of the byte, and cuts `*size` down to the bytes that are sure to share them.
static struct variable_stats *find_stats(struct variables *variables, uint64_t address,
                                         uint64_t *size, struct error *error)
{
    uint64_t page = address / PAGE_BYTES, number = address / CHUNK_SIZE;
    struct variable_stats **chunk = map_get_pointer(&variables->chunks, number);
    struct variable_stats *bare = chunk ? NULL : map_get_pointer(&variables->bare_pages, page);
    if (!chunk && !bare) {
        bool has_variables = false;
        if (variables->program &&
            !program_has_variables_in(variables->program, page * PAGE_BYTES,
                                      page * PAGE_BYTES + PAGE_BYTES - 1, &has_variables, error))
            return NULL;
        if (has_variables && !(chunk = survey_chunk(variables, number, error)))
            return NULL;
        if (!has_variables && !(bare = open_bare_page(variables, page))) {
            error_no_memory(error);
            return NULL;
        }
    }
    if (bare) {
        *size = MIN(*size, PAGE_BYTES - address % PAGE_BYTES);
        return bare;
    }
    size_t first = address % CHUNK_SIZE, end = first + 1;
    while (end < CHUNK_SIZE && end - first < *size && chunk[end] == chunk[first])
        end++;
    *size = end - first;
    return chunk[first];
}

struct variable_stats *variables_stats_at(struct variables *variables, uint64_t address,
                                          uint64_t *size, struct error *error)
{
    uint64_t taken = *size;
    struct variable_stats *stats = find_stats(variables, address, &taken, error);
    if (!stats)
        return NULL;
    while (taken < *size && (address + taken) % CHUNK_SIZE == 0) {
        uint64_t more = *size - taken;
        const struct variable_stats *next = find_stats(variables, address + taken, &more, error);
        if (!next)
            return NULL;
        if (next != stats)
            break;
        taken += more;
    }
    *size = taken;
    stats->is_touched = true;
    if (!stats->name) {
        stats->first = MIN(stats->first, address);
        stats->last = MAX(stats->last, address + taken - 1);
    }
    return stats;
}

static int compare_stats(const void *left, const void *right)
{
    const struct variable_stats *a = *(struct variable_stats *const *)left,
                                *b = *(struct variable_stats *const *)right;
    if (a->first != b->first)
        return COMPARE(a->first, b->first);
    if (a->last != b->last)
        return COMPARE(b->last, a->last);
    return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void absorb(struct variable_stats *stats, const struct variable_stats *next)
{
    stats->last = next->last;
    stats->exposure.weight += next->exposure.weight;
    stats->exposure.injections += next->exposure.injections;
    stats->traffic.loads += next->traffic.loads;
    stats->traffic.stores += next->traffic.stores;
}

void variables_close(struct variables *variables)
{
    array_sort(&variables->all_stats, compare_stats);
    struct variable_stats **all_stats = variables->all_stats.items;
    size_t kept = 0;
    for (size_t i = 0; i < variables->all_stats.count; i++) {
        struct variable_stats *stats = all_stats[i],
                              *before = kept > 0 ? all_stats[kept - 1] : NULL;
        if (!stats->is_touched)
            continue;
        if (before && !before->name && !stats->name &&
            before->last / PAGE_BYTES + 1 == stats->first / PAGE_BYTES)
            absorb(before, stats);
        else
            all_stats[kept++] = stats;
    }
    variables->all_stats.count = kept;
}

void variables_free(struct variables *variables)
{
    free(variables->all_stats.items);
    names_free(&variables->keys);
    map_free(&variables->chunks);
    map_free(&variables->bare_pages);
    arena_free(&variables->storage);
    buffer_free(&variables->key);
}
