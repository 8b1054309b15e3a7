// Puts a profile in canonical order. See profile_canonicalize.
#include "analysis/profile/profile.h"

#include "base/radix_sort.h"

#include <stdlib.h>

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

// For two sites of one function and address. Those that are equal here show as one row.
static int compare_places(const struct site *a, const struct site *b)
{
    if (a->lacks_pc != b->lacks_pc || !a->stated || !b->stated)
        return COMPARE(a->lacks_pc, b->lacks_pc);
    int order = compare_optional_strings(a->stated->path, b->stated->path);
    return order ? order : COMPARE(a->stated->line, b->stated->line);
}

// Of the sites at one place, the first stands for all. A sum chooses their text in the same way.
static int compare_sites(const void *left, const void *right, void *list)
{
    const struct site *const *sites = list;
    size_t first = ((const struct sort_item *)left)->index;
    size_t second = ((const struct sort_item *)right)->index;
    int order = compare_places(sites[first], sites[second]);
    order =
        order ? order : compare_optional_strings(sites[first]->assembly, sites[second]->assembly);
    return order ? order : COMPARE(first, second);
}

// Each of these two sorts the profile's list, and fills `numbers` with the new numbers by the old.
// A sum's list may have a function twice.
static void sort_functions(struct profile *profile, uint32_t *numbers)
{
    const struct function **functions = profile->functions.items;
    size_t count = profile->functions.count;
    for (size_t i = 1; i < count; i++)
        numbers[i] = functions[i]->index;
    qsort_r(functions + 1, count - 1, sizeof *functions, compare_functions, profile->code->program);
    uint32_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (functions[i] != functions[last])
            functions[++last] = functions[i];
        profile->function_numbers.items[functions[i]->index] = last;
    }
    profile->functions.count = last + 1;
    for (size_t i = 1; i < count; i++)
        numbers[i] = profile->function_numbers.items[numbers[i]];
}

// By function and address. The keys that are left are the same just where both are.
static bool order_sites(const struct profile *profile, struct sort_item *order, size_t count)
{
    for (uint32_t i = 1; i <= count; i++)
        order[i - 1] = (struct sort_item){site_linked_address(profile_site(profile, i)), i};
    if (!radix_sort(order, count))
        return false;
    uint64_t rank = 0, address = 0;
    for (size_t i = 0; i < count; i++) {
        rank += order[i].key != address;
        address = order[i].key;
        const struct function *function = profile->sites.items[order[i].index]->function;
        order[i].key = (uint64_t)profile->function_numbers.items[function->index] << 32 | rank;
    }
    return radix_sort(order, count);
}

static bool sort_sites(struct profile *profile, struct sort_item *order, uint32_t *numbers)
{
    const struct site **old = profile->sites.items, **sites;
    size_t count = profile->sites.count - 1;
    if (!order_sites(profile, order, count) || !(sites = calloc(count + 1, sizeof *sites)))
        return false;
    uint32_t last = 0;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && order[end].key == order[start].key)
            end++;
        if (end - start > 1)
            qsort_r(order + start, end - start, sizeof *order, compare_sites, old);
        for (size_t i = start; i < end; i++) {
            if (i == start || compare_places(old[order[i - 1].index], old[order[i].index]) != 0)
                sites[++last] = old[order[i].index];
            numbers[order[i].index] = last;
        }
    }
    free(old);
    profile->sites.items = sites;
    profile->sites.count = profile->sites.capacity = last + 1;
    for (size_t i = 0; i < profile->site_numbers.count; i++)
        profile->site_numbers.items[i] = numbers[profile->site_numbers.items[i]];
    return true;
}

static void sum_costs(struct profile *profile)
{
    const struct tallies *addresses = profile_table(profile, TABLE_OF_ADDRESSES);
    for (size_t i = 0; i < addresses->count; i++) {
        const struct tally *address = &addresses->items[i];
        const struct site *site = profile_site(profile, address->key.parts[ADDRESS_SITE]);
        cost_add(&profile->total, address->cost);
        if (site->function->kind == FUNCTION_OUTSIDE)
            cost_add(&profile->outside, address->cost);
        else if (site->function->kind == FUNCTION_NAMELESS)
            cost_add(&profile->nameless, address->cost);
        else if (function_is_sleep(site->function))
            cost_add(&profile->asleep, address->cost);
    }
}

bool profile_canonicalize(struct profile *profile, struct error *error)
{
    uint32_t *functions = calloc(profile->functions.count, sizeof *functions);
    uint32_t *sites = calloc(profile->sites.count, sizeof *sites);
    struct sort_item *order = calloc(profile->sites.count, sizeof *order);
    bool done = functions && sites && order;
    if (done) {
        sort_functions(profile, functions);
        done = sort_sites(profile, order, sites) &&
               profile_data_sort(&profile->data, (struct renumbering){functions, sites});
    }
    if (done)
        sum_costs(profile);
    free(functions);
    free(sites);
    free(order);
    return done || error_no_memory(error);
}
