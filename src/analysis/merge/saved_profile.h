// A profile as flat tables, which is the form in which runs are added up and stored.
//
// Its addresses are as linked, so it does not matter where a run had loaded its images. Rows refer
// to each other by number, from 1; 0 is none.
//
//     profile ── save ─────┐                ┌── load ──► profile
//                          ├── add ──► sum ─┘
//     pprof file ── read ──┘
#pragma once

#include "analysis/profile/profile.h"

// A named function in an image is identified by its start, and `name` is its symbol. One without an
// image comes from a sample that the trace has named, and is identified by that name.
struct saved_function {
    uint32_t image;
    uint8_t kind; // enum function_kind
    bool is_stub;
    uint64_t start, size;
    const char *name;            // NULL unless FUNCTION_NAMED
    const struct location *head; // the source position of `start`, or NULL
};

struct saved_site {
    uint32_t function;
    bool lacks_pc;
    uint64_t pc;
    const char *assembly;            // or NULL
    const struct location *location; // or NULL; part of a named sample's identity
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

// A zeroed one is empty.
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

// Fills the empty tables of `saved`, which then borrows strings from the profile. `with_lines` also
// stores the source position of every address, for readers that lack the ELF files.
bool profile_save(struct saved_profile *saved, const struct profile *profile, bool with_lines,
                  struct error *error);

// The sum so far. It grows with the distinct paths and addresses, not with the number of runs.
//
// It starts zeroed. If the ELF files were given, the caller also lists their images and sets
// `has_program`; the sum then keeps no source positions.
struct profile_sum {
    struct saved_profile saved;
    bool has_program;
    bool has_one_input; // only one profile will be added, so leaves need no index
    struct cost total;
    struct names formats, function_keys, site_keys, node_keys;
    struct map leaves, interruptions;
};

// The addend must agree with the earlier ones in what merge_input_describe says, and list the same
// images in the same order.
bool profile_sum_add(struct profile_sum *sum, const struct saved_profile *addend,
                     struct error *error);

// Lists the formats, and drops the clocks that not all runs share. Nothing may be added afterwards.
bool profile_sum_finish(struct profile_sum *sum, struct error *error);

void profile_sum_free(struct profile_sum *sum);

// Makes a canonical profile of a finished sum, and takes over its provenance. The profile has its
// own fork of `program`. If that has no images, the fork gets the saved images, names and lines.
struct profile *profile_load(struct saved_profile *saved, struct program *program,
                             struct error *error);
