// Finds where position-independent images were loaded.
//
// A first pass over the trace takes the bias from a mapping event if there is one. Otherwise it
// tries each multiple of the page size that puts the image under some of the trace's addresses,
// and takes the one that the clues support too well for chance. It stops once every image is
// placed. Of a pipe it sees TRACE_PIPE_LOOK_AHEAD bytes at most.
#pragma once

#include "trace/trace.h"

// For a trace that has not been read yet. The warner hears of each bias that was inferred, and of
// each that could not be. Fails only when memory runs out; the real reading reports the rest.
bool bias_place_images(struct program *program, struct trace *trace, const struct warner *warner,
                       struct error *error);
