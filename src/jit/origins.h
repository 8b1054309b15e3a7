// Which line asked for an allocation.
//
// The optimizer puts an allocation off until its object escapes, often on a later line, and numbers
// its variables anew. The noopt stage still has each allocation in its place. So this finds when
// each object of that stage escapes, and gives an allocation of the opt stage the line of the
// object of its type that escaped last.
#pragma once

#include "jit/log.h"

// Sets the origin in the text of the opt stage's allocations, where the noopt
// stage has its text. False when memory runs out.
bool jit_find_origins(struct jit_log *log, const struct jit_trace *trace);
