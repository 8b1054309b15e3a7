// `monitor goto`: moves a replayed machine straight to a place.
#pragma once

#include "analysis/replay/machine.h"

// Goes to the run's first arrival at a WHERE, such as "main" or "cycle:100". "insn:N" counts the
// instructions of `*hart`, which is then set to the hart that arrived.
bool machine_go_to(struct machine *machine, const char *words, uint32_t *hart, struct error *error);
