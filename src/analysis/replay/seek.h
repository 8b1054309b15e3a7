// Takes a replayed machine straight to a place.
#pragma once

#include "analysis/replay/machine.h"

// To the run's first arrival at a WHERE. "insn:N" counts the instructions of `hart`; that then
// becomes the hart that arrived.
bool machine_go_to(struct machine *machine, const char *words, uint32_t *hart, struct error *error);
