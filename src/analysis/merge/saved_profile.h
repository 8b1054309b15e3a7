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
struct saved_function {
    uint32_t image;
    uint8_t kind; // enum function_kind
    bool is_stub;
    uint64_t start, size;
    const char *name;            // of a named one
    const struct location *head; // of `start`, or NULL
};

struct saved_site {
    uint32_t function;
    bool lacks_pc;
    uint64_t pc;
    const char *assembly;            // or NULL
    const struct location *location; // or NULL; a named sample has one, and is known by it too
};

// A node comes after its parent.
struct saved_node {
    uint32_t parent, call_site, function;
    uint8_t kind; // enum frame_kind
    uint64_t calls;
};

struct saved_leaf {
    uint32_t node, site;
    struct cost cost;
    uint64_t taken;
};

struct saved_interruption {
    uint32_t function, handler;
    uint64_t count;
};

// A zeroed ledger is empty.
struct saved_profile {
    struct provenance provenance;
    unsigned content; // as a profile's
    struct stack_counts counts;
    ARRAY(struct saved_function) functions;
    ARRAY(struct saved_site) sites;
    ARRAY(struct saved_node) nodes;
    ARRAY(struct saved_leaf) leaves;
    ARRAY(struct saved_interruption) interruptions;
};

void saved_profile_free(struct saved_profile *saved);

static inline bool saved_is_named_sample(const struct saved_function *function)
{
    return function->kind == FUNCTION_NAMED && !function->image;
}

// Fills the tables of an empty ledger, which borrows from the profile. `with_lines` locates every
// address, for those who will not have the ELF files.
bool profile_save(struct saved_profile *saved, const struct profile *profile, bool with_lines,
                  struct error *error);

// What is summed so far, in memory that follows the program and not the number of runs. Zeroed at
// first, but for the images of a program that is at hand; then no lines are kept.
struct profile_sum {
    struct saved_profile saved;
    bool has_program;
    bool has_one_input; // there will be no other, so its leaves need no index
    struct cost total;
    struct names formats, function_keys, site_keys, node_keys;
    struct map leaves, interruptions;
};

// The part must be like those before it, and have the same images in the same order.
bool profile_sum_add(struct profile_sum *sum, const struct saved_profile *addend,
                     struct error *error);

// Lists the formats, and drops the clocks that not all runs share. Nothing may be added afterwards.
bool profile_sum_finish(struct profile_sum *sum, struct error *error);

void profile_sum_free(struct profile_sum *sum);

// The finished profile of a settled ledger, whose provenance it takes over. It has a program of its
// own, a fork of the one given. If that has no images, the fork recalls those of the ledger.
struct profile *profile_load(struct saved_profile *saved, struct program *program,
                             struct error *error);
