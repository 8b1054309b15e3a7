// `top`: where the time went.
#pragma once

#include "analysis/profile/compare.h"
#include "program/sources.h"
#include "views/profile/figures.h"

struct top_options {
    struct ranking_options ranking;
    enum table_form form;
    uint64_t rows; // at most
    struct sources *sources;
    bool shortens_names; // in a comparison; see program/labels.h
};

bool top_show(const struct profile *profile, struct ranking *ranking,
              const struct top_options *options, struct output *output, struct error *error);

// `top --base`
bool top_show_comparison(const struct profile_comparison *comparison,
                         const struct top_options *options, struct output *output,
                         struct error *error);

// The source of `options->ranking.within`, with the ranking's counts in the margin.
bool top_show_source(const struct profile *profile, const struct ranking *ranking,
                     const struct top_options *options, const struct warner *warner,
                     struct output *output, struct error *error);
