// The registers that hold the same constant whenever an instruction runs, by its function's code
// alone. They give the arguments of a call in a trace that has no registers.
#pragma once

#include "analysis/callstack/code.h"
#include "isa/computation.h"

// `cache` is zeroed at first, and remembers each site's answer. False when memory runs out.
bool constants_at(struct map *cache, struct code *code, const struct site *site,
                  struct known_registers *registers);
