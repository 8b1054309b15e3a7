// Finds where position-independent images were loaded, and the libraries that they need.
//
// A first pass over the trace takes the bias from a mapping event if there is one, and else from
// the evidence (bias_contest.h). It stops once the user's images are placed, and each library is
// either placed or has had its chance: all of them run some code before the program's entry point
// does. Of a pipe it sees TRACE_PIPE_LOOK_AHEAD bytes at most.
#pragma once

#include "analysis/run/named_images.h"

// Call it before the trace is read. The warner is told of each bias of the user's images that was
// inferred, and of each that could not be. Errors in the trace are left to the main pass.
bool bias_place_images(struct named_images *named, struct trace *trace, struct error *error);
