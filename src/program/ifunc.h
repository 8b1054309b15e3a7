// Indirect functions. The symbol of one, such as glibc's `memcpy`, is only a resolver: it runs
// once, and returns the implementation that suits the processor.
#pragma once

#include "base/map.h"
#include "program/program.h"

// Adds to the keys of `entries` the address of each implementation that the resolver may choose.
// False when memory runs out.
bool ifunc_list_choices(const struct symbol *resolver, struct map *entries);
