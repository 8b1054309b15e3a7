// Finds where position-independent images were loaded.
//
// A first pass over the trace takes the bias from a mapping event if there is one. Otherwise it
// tries each multiple of the page size that puts the image under some of the trace's addresses,
// and takes the one that the evidence (bias_evidence.h) supports too well to be chance. It stops
// once every image is placed. Of a pipe it sees TRACE_PIPE_LOOK_AHEAD bytes at most.
#pragma once

#include "trace/trace.h"

// Call it before the trace is read. The warner is told of each bias that was inferred, and of
// each that could not be. Fails only when memory runs out; errors in the trace are left to the main
// pass.
bool bias_place_images(struct program *program, struct trace *trace, const struct warner *warner,
                       struct error *error);
