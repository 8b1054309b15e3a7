// The output of `crash`.
#pragma once

#include "analysis/crash/crash.h"
#include "program/sources.h"

// Without `sources`, it quotes no source line.
bool crash_show_text(const struct crashes *crashes, struct run *run, struct sources *sources,
                     struct output *output, struct error *error);

bool crash_show_json(const struct crashes *crashes, struct run *run, struct output *output,
                     struct error *error);
