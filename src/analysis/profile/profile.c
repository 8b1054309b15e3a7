#include "analysis/profile/profile.h"

#include <stdlib.h>

struct profile *profile_create(struct code *code, struct error *error)
{
    if (!code)
        return NULL;
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->code = code;
    else
        code_free(code);
    if (profile && array_push(&profile->functions, NULL) && array_push(&profile->sites, NULL))
        return profile;
    profile_free(profile);
    error_no_memory(error);
    return NULL;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    code_free(profile->code);
    program_free(profile->own_program);
    provenance_free(&profile->provenance);
    profile_data_free(&profile->data);
    free(profile->functions.items);
    free(profile->sites.items);
    free(profile->function_numbers.items);
    free(profile->site_numbers.items);
    free(profile);
}

static uint32_t set_number(struct profile_numbers *numbers, uint32_t index, size_t number)
{
    while (numbers->count <= index) {
        if (!array_push(numbers, 0))
            return 0;
    }
    return numbers->items[index] = (uint32_t)number;
}

uint32_t profile_add_function(struct profile *profile, const struct function *function)
{
    return array_push(&profile->functions, function)
               ? set_number(&profile->function_numbers, function->index,
                            profile->functions.count - 1)
               : 0;
}

uint32_t profile_add_site(struct profile *profile, const struct site *site)
{
    return profile_use_function(profile, site->function) && array_push(&profile->sites, site)
               ? set_number(&profile->site_numbers, site->index, profile->sites.count - 1)
               : 0;
}

static int compare_addresses(const void *left, const void *right, void *numbers)
{
    const struct site *a = ((const struct site_sum *)left)->site;
    const struct site *b = ((const struct site_sum *)right)->site;
    return a->pc != b->pc ? COMPARE(a->pc, b->pc)
                          : COMPARE(profile_number_at(numbers, a->index),
                                    profile_number_at(numbers, b->index));
}

bool profile_costs_by_site(const struct profile *profile, site_sums *sums)
{
    sums->capacity = profile->sites.count;
    if (!(sums->items = calloc(sums->capacity, sizeof *sums->items)))
        return false;
    const struct tallies *addresses = profile_table(profile, TABLE_OF_ADDRESSES);
    for (size_t i = 0; i < addresses->count; i++) {
        const struct tally *address = &addresses->items[i];
        struct site_sum *sum = &sums->items[address->key.parts[ADDRESS_SITE]];
        sum->site = profile_site(profile, address->key.parts[ADDRESS_SITE]);
        sum->function = profile_function(profile, address->key.parts[ADDRESS_FUNCTION]);
        cost_add(&sum->cost, address->cost);
        sum->taken += address->count;
    }
    for (size_t i = 0; i < profile->sites.count; i++) {
        if (sums->items[i].cost.instructions > 0)
            sums->items[sums->count++] = sums->items[i];
    }
    qsort_r(sums->items, sums->count, sizeof *sums->items, compare_addresses,
            (void *)&profile->site_numbers);
    return true;
}

struct pruned_sum {
    bool by_address;
    struct cost cost;
};

// In a sorted list, the leaf without an address comes first.
static bool add_pruned_cost(void *context, struct path_node *node)
{
    struct pruned_sum *sum = context;
    if (node->leaves && node->leaves->site == 0 && (sum->by_address || node->key.function == 0))
        cost_add(&sum->cost, node->leaves->cost);
    return true;
}

struct cost profile_pruned_cost(const struct profile *profile, bool by_address)
{
    struct pruned_sum sum = {by_address};
    path_tree_walk(&profile->data.paths, (struct path_visitor){&sum, add_pruned_cost});
    return sum.cost;
}
