// C++ and Rust names as their source spells them. Each distinct name is worked out once.
#pragma once

#include "base/names.h"

// A zeroed one is ready.
struct demangler {
    struct names mangled;
    ARRAY(const char *) plain; // by the number of the mangled name
    struct arena storage;
};

// The name itself if it is not mangled or memory runs out.
const char *demangler_apply(struct demangler *demangler, const char *name);

void demangler_free(struct demangler *demangler);
