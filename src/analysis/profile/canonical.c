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

// Sites that are equal here show as one row.
static int compare_places(const struct profile *profile, const struct site *a, const struct site *b)
{
    const uint32_t *numbers = profile->function_numbers.items;
    int order = COMPARE(numbers[a->function->index], numbers[b->function->index]);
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

static void sort_sites(struct profile *profile, uint32_t *numbers)
{
    const struct site **sites = profile->sites.items;
    size_t count = profile->sites.count;
    for (size_t i = 1; i < count; i++)
        numbers[i] = sites[i]->index;
    qsort_r(sites + 1, count - 1, sizeof *sites, compare_sites, profile);
    uint32_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (last == 0 || compare_places(profile, sites[last], sites[i]) != 0)
            sites[++last] = sites[i];
        profile->site_numbers.items[sites[i]->index] = last;
    }
    profile->sites.count = last + 1;
    for (size_t i = 1; i < count; i++)
        numbers[i] = profile->site_numbers.items[numbers[i]];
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
    bool done = functions && sites;
    if (done) {
        sort_functions(profile, functions);
        sort_sites(profile, sites);
        done = profile_data_sort(&profile->data, (struct renumbering){functions, sites});
        sum_costs(profile);
    }
    free(functions);
    free(sites);
    return done || error_no_memory(error);
}
