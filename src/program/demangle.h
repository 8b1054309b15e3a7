// C++ and Rust names as their source spells them. Each distinct name is worked out once.
#pragma once

#include "base/names.h"

static inline bool name_is_mangled(const char *name)
{
    // C names such as _RESET lack the lengths that a Rust name has.
    return name[0] == '_' && (name[1] == 'Z' || (name[1] == 'R' && strpbrk(name, "0123456789")));
}

// A zeroed demangler is ready for use.
struct demangler {
    struct names mangled;
    ARRAY(const char *) plain; // by the number of the mangled name
    struct arena storage;
    bool out_of_memory; // a name has stayed mangled for lack of memory
};

// Returns the name unchanged if it is not mangled, is too long to spell out, or memory runs out.
const char *demangler_apply(struct demangler *demangler, const char *name);

void demangler_free(struct demangler *demangler);
