// A table of figures, each under a key of up to four numbers.
#pragma once

#include "analysis/callstack/stacks.h"

enum {
    TALLY_KEY_SIZE = 4
};

struct tally_key {
    uint32_t parts[TALLY_KEY_SIZE];
};

// enum profile_table says what the members mean in each table. Those that it does not use are 0.
struct tally {
    struct tally_key key;
    struct cost cost;
    uint64_t count;
    uint64_t nested_calls;
};

// A zeroed table is empty.
struct tallies {
    struct tally *items;
    size_t count, capacity;
    struct map numbers; // by a hash of the key
};

static inline bool tally_key_equals(const struct tally_key *a, const struct tally_key *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

// The tally with that key, which is added if need be. It is valid until the next one is added.
// NULL when memory runs out.
struct tally *tallies_get(struct tallies *tallies, struct tally_key key);

static inline void tally_add(struct tally *tally, const struct tally *more)
{
    cost_add(&tally->cost, more->cost);
    tally->count += more->count;
    tally->nested_calls += more->nested_calls;
}

// Adds the figures to those with the same key. False when memory runs out.
bool tallies_add(struct tallies *tallies, const struct tally *more);

// Sorts by key, joins the tallies with equal keys, and drops those that hold nothing.
// None may be added afterwards. False when memory runs out.
bool tallies_sort(struct tallies *tallies);

void tallies_free(struct tallies *tallies);

static inline bool cost_is_zero(struct cost cost)
{
    return !(cost.instructions | cost.cycles | cost.time);
}
