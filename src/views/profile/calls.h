// `calls`: the call tree in order of time, and who called whom.
#pragma once

#include "analysis/profile/profile.h"
#include "views/profile/figures.h"

// `depth` is how many levels to show; 0 for all.
bool calls_show(struct run *run, uint64_t depth, enum table_form form, struct output *output,
                struct error *error);

bool edges_show(const struct profile *profile, enum table_form form, struct output *output,
                struct error *error);
