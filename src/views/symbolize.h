// `symbolize`: the function, line and inlined callers of an address, or its variable.
#pragma once

#include "base/output.h"
#include "program/program.h"

struct symbolize_request {
    struct program *program;
    const char *const *words; // addresses, ending with NULL; with none, standard input is read
    bool as_json;
    struct warner warner;
};

// Tells whether any address was in the program.
bool symbolize(const struct symbolize_request *request, struct output *output, bool *found_any,
               struct error *error);
