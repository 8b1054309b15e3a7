// A profile: what each function, call and address cost, and on which call paths.
//
// profile_of_run fills it from the instructions, the entries and exits, or the samples of one run;
// analysis/merge/merge.h sums several. It holds no source lines or inline frames: views look those
// up with code_locate. data.h has the figures, and ranking.h, flame.h and edges.h present them.
#pragma once

#include "analysis/profile/data.h"
#include "analysis/profile/provenance.h"
#include "analysis/run/run.h"

enum {
    // In a profile's `content`: the instruction set is not decoded, so there are no calls and no
    // totals.
    CONTENT_LACKS_CALLS = 1 << 30,

    DEFAULT_MAX_PATHS = 100000,
    ADDRESSES_PER_PATH = 4, // the budget for leaves, as a multiple of that for paths
};

static const char PROFILE_SLEEP_NAME[] = SAMPLE_SLEEP_NAME;

enum path_detail {
    PATHS_NONE,
    PATHS_OF_FUNCTIONS,
    PATHS_OF_ADDRESSES,
};

// What a profile is to hold beyond the tables of data.h. A zeroed one asks for those alone, which
// is fastest, and needs memory only for the code that ran.
struct profile_detail {
    unsigned needs; // enum content: with CONTENT_ASSEMBLY, sites get their mnemonics
    bool counts_jumps;
    // Unless another member needs each address, the cost of a range may all go to its last one.
    bool needs_only_functions;
    enum path_detail paths;
    unsigned groupings; // bit n: exact totals by enum grouping n (rows.h)
    const char *within; // for GROUP_BY_LINE_WITHIN
    uint64_t max_paths; // 0 for no limit
};

static inline bool profile_detail_needs_tree(const struct profile_detail *detail)
{
    return detail->paths != PATHS_NONE || detail->groupings != 0;
}

struct profile {
    struct code *code;
    // Of enum content: INSTRUCTIONS, CALLS or SAMPLES, and CYCLES and TIME; and LACKS_CALLS.
    unsigned content;
    struct profile_data data;
    struct stack_counts counts;
    struct provenance provenance;
    struct program *own_program; // the program of `code`, if it is freed with the profile

    // What the numbers in `data` stand for. The first of each is NULL.
    ARRAY(const struct function *) functions;
    ARRAY(const struct site *) sites;
    // The reverse, by the index of a function or site. 0 or beyond the end if it has no number.
    struct profile_numbers {
        uint32_t *items;
        size_t count, capacity;
    } function_numbers, site_numbers;

    // After profile_canonicalize.
    struct cost total;
    // Of the total: outside every image; inside, without a symbol; waiting for an interrupt.
    struct cost outside, nameless, asleep;
};

// Sees the events while a profile with paths is recorded, for what the sums cannot tell, such as a
// timeline. Each call that can fail returns false when memory runs out.
struct profile_watcher {
    void *context;
    // Called after a gap, and a step: at least the first at each address, and each that switches
    // harts, changes the stack, or enters or leaves the region. A frame's tag is its node.
    bool (*stepped)(void *context, const struct stacks *stacks, const struct event *event);
    // Before each pruning: calls path_pin for every node that the watcher still needs.
    void (*pin)(void *context);
    // No node may be used after this.
    bool (*ended)(void *context, const struct stacks *stacks, const struct profile *profile);
};

// Takes over the code. If that is NULL, so is the result, and the error is left as it is.
struct profile *profile_create(struct code *code, struct error *error);
void profile_free(struct profile *profile);

// Reads the run. `watcher` may be NULL.
struct profile *profile_of_run(struct run *run, const struct profile_detail *detail,
                               const struct profile_watcher *watcher, struct error *error);

static inline uint32_t profile_number_at(const struct profile_numbers *numbers, uint32_t index)
{
    return index < numbers->count ? numbers->items[index] : 0;
}

// The slow halves of the two below.
uint32_t profile_add_function(struct profile *profile, const struct function *function);
uint32_t profile_add_site(struct profile *profile, const struct site *site);

// The number of a function or site, which gets one if need be. 0 when memory runs out.
static inline uint32_t profile_use_function(struct profile *profile,
                                            const struct function *function)
{
    uint32_t number = profile_number_at(&profile->function_numbers, function->index);
    return number ? number : profile_add_function(profile, function);
}

static inline uint32_t profile_use_site(struct profile *profile, const struct site *site)
{
    uint32_t number = profile_number_at(&profile->site_numbers, site->index);
    return number ? number : profile_add_site(profile, site);
}

// NULL for 0.
static inline const struct function *profile_function(const struct profile *profile,
                                                      uint32_t number)
{
    return profile->functions.items[number];
}

static inline const struct site *profile_site(const struct profile *profile, uint32_t number)
{
    return profile->sites.items[number];
}

static inline const struct tallies *profile_table(const struct profile *profile,
                                                  enum profile_table table)
{
    return &profile->data.tables[table];
}

static inline bool function_is_sleep(const struct function *function)
{
    return !function->image && strcmp(function->name, PROFILE_SLEEP_NAME) == 0;
}

// Gives a profile the numbers and the order that views show, which depend neither on when code
// first ran nor on the order of summed files: functions by image and address, sites by function and
// address, and all figures by those. It also joins the sites at one address, where a JIT replaced
// the code. No figure may be added afterwards.
bool profile_canonicalize(struct profile *profile, struct error *error);

// Addresses as linked, which are the same wherever a run has loaded the image.
static inline uint64_t function_linked_start(const struct function *function)
{
    bool is_in_image = function->image && function->kind != FUNCTION_NAMELESS;
    return function->start - (is_in_image ? function->image->bias : 0);
}

// In the image of the site's function, which need not be that of `site->address`: a sample that the
// trace has named belongs to no image, even if its PC lies in one.
static inline uint64_t site_linked_address(const struct site *site)
{
    return site->pc - (site->function->image ? site->function->image->bias : 0);
}

// Like strcmp, with NULL last.
static inline int compare_optional_strings(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

// One address, over all the paths that it ran on.
struct site_sum {
    const struct site *site;
    const struct function *function; // of a frame that it ran in
    struct cost cost;
    uint64_t taken;
};

typedef ARRAY(struct site_sum) site_sums;

// Fills an empty list with the sites that ran or were sampled, in order of address. The profile
// must be canonical. False when memory runs out.
bool profile_costs_by_site(const struct profile *profile, site_sums *sums);

// The cost that the paths show as "(pruned)". `by_address` adds that which only lacks its address.
struct cost profile_pruned_cost(const struct profile *profile, bool by_address);
