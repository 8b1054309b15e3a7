// Puts a profile in canonical order. See profile_canonicalize.
#include "analysis/profile/profile.h"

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

// What sites are sorted by, at hand: a large program's sites are not in the cache.
struct site_key {
    uint32_t function, old_number;
    uint64_t address;
    const struct site *site;
};

// Sites that are equal here show as one row.
static int compare_places(const struct site_key *left, const struct site_key *right)
{
    int order = COMPARE(left->function, right->function);
    order = order ? order : COMPARE(left->address, right->address);
    if (order)
        return order;
    const struct site *a = left->site, *b = right->site;
    if (a->lacks_pc != b->lacks_pc || !a->stated || !b->stated)
        return COMPARE(a->lacks_pc, b->lacks_pc);
    order = compare_optional_strings(a->stated->path, b->stated->path);
    return order ? order : COMPARE(a->stated->line, b->stated->line);
}

// Of the sites at one place, the first stands for all. A sum chooses their text in the same way.
static int compare_sites(const void *left, const void *right)
{
    const struct site_key *a = left, *b = right;
    int order = compare_places(a, b);
    return order ? order : compare_optional_strings(a->site->assembly, b->site->assembly);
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

static void sort_sites(struct profile *profile, struct site_key *keys, uint32_t *numbers)
{
    const struct site **sites = profile->sites.items;
    size_t count = profile->sites.count - 1;
    for (uint32_t i = 1; i <= count; i++)
        keys[i - 1] = (struct site_key){profile->function_numbers.items[sites[i]->function->index],
                                        i, site_linked_address(sites[i]), sites[i]};
    qsort(keys, count, sizeof *keys, compare_sites);
    uint32_t last = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_places(&keys[i - 1], &keys[i]) != 0)
            sites[++last] = keys[i].site;
        numbers[keys[i].old_number] = last;
    }
    profile->sites.count = last + 1;
    for (size_t i = 0; i < profile->site_numbers.count; i++)
        profile->site_numbers.items[i] = numbers[profile->site_numbers.items[i]];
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
    struct site_key *keys = calloc(profile->sites.count, sizeof *keys);
    bool done = functions && sites && keys;
    if (done) {
        sort_functions(profile, functions);
        sort_sites(profile, keys, sites);
        done = profile_data_sort(&profile->data, (struct renumbering){functions, sites});
        sum_costs(profile);
    }
    free(functions);
    free(sites);
    free(keys);
    return done || error_no_memory(error);
}
