// The Python source behind a JIT log: from the log itself if it is there, else from the files.
#pragma once

#include "jit/log.h"
#include "program/sources.h"

// The position's line without its indent; empty if it cannot be found, or there is no position.
bool jit_source_text(const struct jit_log *log, struct sources *sources,
                     const struct jit_position *position, struct text *text, struct error *error);

// Repairs the function names that are still spoiled, from the `def` that encloses their line.
bool jit_repair_from_source(struct jit_log *log, struct sources *sources, struct error *error);
