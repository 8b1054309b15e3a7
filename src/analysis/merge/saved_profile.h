// A profile as flat tables, which is the form in which runs are added up and stored.
//
// Its addresses are as linked, so it does not matter where a run had loaded its images. Rows refer
// to each other by number, from 1; 0 is none.
//
//     profile ── capture ──┐                ┌── restore ──► profile
//                          ├── add ──► sum ─┘
//     pprof file ── read ──┘
#pragma once

#include "analysis/profile/profile.h"

// With an image, a named function is known by its start, and `name` is its symbol. Without, it is
// that of a sample, and known by its name.
struct ledger_function {
    uint32_t image;
    uint8_t kind; // enum function_kind
    bool is_stub;
    uint64_t start, size;
    const char *name;            // of a named one
    const struct location *head; // of `start`, or NULL
};

struct ledger_site {
    uint32_t function;
    bool lacks_pc;
    uint64_t pc;
    const char *assembly;            // or NULL
    const struct location *location; // or NULL; a named sample has one, and is known by it too
};

// A node comes after its parent.
struct ledger_node {
    uint32_t parent, call_site, function;
    uint8_t kind; // enum frame_kind
    uint64_t calls;
};

struct ledger_leaf {
    uint32_t node, site;
    struct cost cost;
    uint64_t taken;
};

struct ledger_interruption {
    uint32_t function, handler;
    uint64_t count;
};

// A zeroed ledger is empty.
struct ledger {
    struct provenance provenance;
    unsigned content; // as a profile's
    struct stack_counts counts;
    ARRAY(struct ledger_function) functions;
    ARRAY(struct ledger_site) sites;
    ARRAY(struct ledger_node) nodes;
    ARRAY(struct ledger_leaf) leaves;
    ARRAY(struct ledger_interruption) interruptions;
};

void ledger_free(struct ledger *ledger);

static inline bool ledger_is_named_sample(const struct ledger_function *function)
{
    return function->kind == FUNCTION_NAMED && !function->image;
}

// Each image's number is its position. `with_builds` fills in the builds too.
bool ledger_list_images(struct ledger *ledger, const struct program *program, bool with_builds);

// Fills the tables of an empty ledger, which borrows from the profile. `with_lines` locates every
// address, for those who will not have the ELF files.
bool ledger_capture(struct ledger *ledger, const struct profile *profile, bool with_lines,
                    struct error *error);

// What is summed so far, in memory that follows the program and not the number of runs. Zeroed at
// first, but for the images of a program that is at hand; then no lines are kept.
struct ledger_sum {
    struct ledger ledger;
    bool has_program;
    bool has_one_part; // there will be no other, so its leaves need no index
    struct cost total;
    struct names formats, function_keys, site_keys, node_keys;
    struct map leaves, interruptions;
};

// The part must be like those before it, and have the same images in the same order.
bool ledger_add(struct ledger_sum *sum, const struct ledger *part, struct error *error);

// Leaves in `sum->ledger` what does not depend on the order of the parts, down to the numbers of
// the rows. Clocks that not all runs share are dropped. Nothing may be added afterwards.
bool ledger_settle(struct ledger_sum *sum, struct error *error);

void ledger_sum_free(struct ledger_sum *sum);

// The finished profile of a settled ledger, whose provenance it takes over. It has a program of its
// own, a fork of the one given. If that has no images, the fork recalls those of the ledger.
struct profile *ledger_restore(struct ledger *ledger, struct program *program, struct error *error);

// The order of two locations, either of which may be NULL. One that tells more comes first.
int ledger_compare_locations(const struct location *a, const struct location *b);
