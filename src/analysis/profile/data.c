#include "analysis/profile/data.h"

#include <stdlib.h>
#include <sys/param.h>

const enum key_part profile_table_keys[PROFILE_TABLE_COUNT][TALLY_KEY_SIZE] = {
    [TABLE_OF_ADDRESSES] = {KEY_FUNCTION, KEY_SITE},
    [TABLE_OF_CALLS] = {KEY_FUNCTION, KEY_OPTIONAL_FUNCTION, KEY_OPTIONAL_SITE, KEY_NUMBER},
    [TABLE_OF_INTERRUPTIONS] = {KEY_FUNCTION, KEY_FUNCTION},
    [TABLE_OF_PRUNED_TOTALS] = {KEY_NUMBER, KEY_OPTIONAL_FUNCTION, KEY_OPTIONAL_SITE, KEY_NUMBER},
    [TABLE_OF_TASKS] = {KEY_OPTIONAL_NAME, KEY_OPTIONAL_FUNCTION},
    [TABLE_OF_HARTS] = {KEY_NUMBER},
    [TABLE_OF_GUESSES] = {KEY_FUNCTION},
    [TABLE_OF_ENDINGS] = {KEY_FUNCTION, KEY_NUMBER},
    [TABLE_OF_CONDITIONS] = {KEY_SITE},
};

void profile_data_free(struct profile_data *data)
{
    for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
        tallies_free(&data->tables[table]);
    names_free(&data->names);
    path_tree_free(&data->paths);
}

static bool renumber_key(struct tally_key *key, enum profile_table table, struct names *names,
                         const struct names *old_names, struct renumbering numbers)
{
    for (size_t i = 0; i < TALLY_KEY_SIZE; i++) {
        enum key_part kind = profile_table_keys[table][i];
        uint32_t *part = &key->parts[i];
        if (kind == KEY_FUNCTION || kind == KEY_OPTIONAL_FUNCTION) {
            *part = numbers.functions[*part];
        } else if (kind == KEY_SITE || kind == KEY_OPTIONAL_SITE) {
            *part = numbers.sites[*part];
        } else if (kind == KEY_OPTIONAL_NAME && *part) {
            size_t index;
            if (!names_add(names, old_names->list.items[*part - 1], &index))
                return false;
            *part = (uint32_t)index + 1;
        }
    }
    return true;
}

bool profile_data_add_tables(struct profile_data *sum, const struct profile_data *more,
                             struct renumbering numbers)
{
    for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
        for (size_t i = 0; i < more->tables[table].count; i++) {
            struct tally tally = more->tables[table].items[i];
            if (!renumber_key(&tally.key, table, &sum->names, &more->names, numbers) ||
                !tallies_add(&sum->tables[table], &tally))
                return false;
        }
    }
    return true;
}

static bool add_sorted_names(struct names *sorted, const struct names *names)
{
    ARRAY(struct text) list = {0};
    bool done = true;
    for (size_t i = 0; done && i < names->list.count; i++)
        done = array_push(&list, names->list.items[i]);
    array_sort(&list, names_compare);
    for (size_t i = 0, unused; done && i < list.count; i++)
        done = names_add(sorted, list.items[i], &unused);
    free(list.items);
    return done;
}

bool profile_data_sort(struct profile_data *data, struct renumbering numbers)
{
    struct names names = {0};
    bool done = add_sorted_names(&names, &data->names);
    for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
        struct tallies *tallies = &data->tables[table];
        for (size_t i = 0; done && i < tallies->count; i++)
            done = renumber_key(&tallies->items[i].key, table, &names, &data->names, numbers);
        done = done && tallies_sort(tallies);
    }
    names_free(&data->names);
    data->names = names;
    // The region may have begun between a jump and its landing.
    struct tallies *addresses = &data->tables[TABLE_OF_ADDRESSES];
    for (size_t i = 0; i < addresses->count; i++)
        addresses->items[i].count =
            MIN(addresses->items[i].count, addresses->items[i].cost.instructions);
    return done && path_tree_sort(&data->paths, numbers);
}

struct derivation {
    struct profile_data *data;
    uint32_t *open; // by function: how often it is on the path
};

static bool derive_addresses(void *context, struct path_node *node)
{
    struct derivation *derivation = context;
    derivation->open[node->key.function]++;
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        struct tally address = {{{node->key.function, leaf->site}}, leaf->cost, leaf->taken};
        if (!tallies_add(&derivation->data->tables[TABLE_OF_ADDRESSES], &address))
            return false;
    }
    return true;
}

static bool derive_call(void *context, struct path_node *node)
{
    struct derivation *derivation = context;
    struct path_key key = node->key;
    uint32_t caller = node->parent ? node->parent->key.function : 0;
    struct tally call = {{{key.function, caller, key.call_site, key.kind}}, .count = node->calls};
    if (--derivation->open[key.function] == 0) {
        call.cost = node->total;
        call.nested_calls = node->nested_calls;
    }
    return tallies_add(&derivation->data->tables[TABLE_OF_CALLS], &call);
}

bool profile_data_derive_tables(struct profile_data *data, size_t function_count)
{
    struct derivation derivation = {data, calloc(function_count + 1, sizeof(uint32_t))};
    path_tree_sum(&data->paths);
    bool done = derivation.open &&
                path_tree_walk(&data->paths,
                               (struct path_visitor){&derivation, derive_addresses, derive_call});
    free(derivation.open);
    return done;
}

static void keep_clocks(struct cost *cost, unsigned content)
{
    cost->cycles = content & CONTENT_CYCLES ? cost->cycles : 0;
    cost->time = content & CONTENT_TIME ? cost->time : 0;
}

static bool keep_clocks_of_leaves(void *content, struct path_node *node)
{
    for (struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next)
        keep_clocks(&leaf->cost, *(unsigned *)content);
    return true;
}

void profile_data_drop_clocks(struct profile_data *data, unsigned content)
{
    for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++) {
        for (size_t i = 0; i < data->tables[table].count; i++)
            keep_clocks(&data->tables[table].items[i].cost, content);
    }
    path_tree_walk(&data->paths, (struct path_visitor){&content, keep_clocks_of_leaves});
}

struct cost profile_data_total(const struct profile_data *data)
{
    struct cost total = {0};
    for (size_t i = 0; i < data->tables[TABLE_OF_ADDRESSES].count; i++)
        cost_add(&total, data->tables[TABLE_OF_ADDRESSES].items[i].cost);
    return total;
}

uint64_t profile_data_calls(const struct profile_data *data)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < data->tables[TABLE_OF_CALLS].count; i++)
        calls += data->tables[TABLE_OF_CALLS].items[i].count;
    return calls;
}
