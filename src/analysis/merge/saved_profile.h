// A profile that needs no ELF file, which is the form in which runs are added up and stored. It has
// the same figures as a profile, and describes the functions and sites that they refer to.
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
    const char *folded;          // see struct function
    const struct location *head; // the source position of `start`, or NULL
};

struct saved_site {
    uint32_t function;
    bool lacks_pc;
    uint64_t pc;
    const char *assembly;            // or NULL
    const struct location *location; // or NULL; part of a named sample's identity
};

// A zeroed one is empty.
struct saved_profile {
    struct provenance provenance;
    unsigned content; // as a profile's
    struct stack_counts counts;
    ARRAY(struct saved_function) functions;
    ARRAY(struct saved_site) sites;
    struct profile_data data;
};

void saved_profile_free(struct saved_profile *saved);

static inline bool saved_is_named_sample(const struct saved_function *function)
{
    return function->kind == FUNCTION_NAMED && !function->image;
}

// Describes the profile's functions and sites in `saved`, which then borrows strings from the
// profile. `with_lines` also stores the source position of every address, for readers that lack the
// ELF files.
bool profile_save_code(struct saved_profile *saved, const struct profile *profile, bool with_lines,
                       struct error *error);

// The sum so far. It grows with the code that ran and the budget of paths, and not with the number
// of runs.
//
// Set the first two members, and zero the rest. If the ELF files were given, the caller also lists
// their images and sets `given_images`; the sum keeps no source positions for those.
struct profile_sum {
    struct profile_detail detail;
    struct program *program; // the one given, or else one without images
    size_t given_images;
    struct saved_profile saved;
    struct cost total;
    struct names formats, stack_hints, function_keys, site_keys;
};

// The addend must agree with the earlier ones in what merge_input_describe says, and begin with the
// given images. If paths are kept, the result depends on the order of the addends once those have
// to be pruned.
bool profile_sum_add(struct profile_sum *sum, const struct saved_profile *addend,
                     struct error *error);

// Makes a canonical profile of the sum, without the clocks that not all runs share. The profile has
// its own fork of the program. Only profile_sum_free may follow.
struct profile *profile_sum_finish(struct profile_sum *sum, struct error *error);

void profile_sum_free(struct profile_sum *sum);

// Makes a profile that has the saved functions and sites under their numbers, and no figures. It
// has its own fork of `program`, to which it adds the saved images that the program lacks. It
// borrows strings from the saved provenance.
struct profile *profile_load_code(const struct saved_profile *saved, struct program *program,
                                  struct error *error);
