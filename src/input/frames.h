// Unpacks a file's independent frames on several threads: those of pzstd or bgzip, or of zstd files
// that were joined.
//
// It only takes what goes well. At a frame that is damaged, cut or very large it stops, and the
// caller goes on from there as a stream, which knows what to say about it.
#pragma once

#include "input/codec.h"

#include <sys/types.h>

struct frames;

// The next frame starts at `position`. The caller counts as one of the `jobs`. NULL when memory
// runs out.
struct frames *frames_start(const struct codec *codec, int descriptor, off_t position, size_t jobs);

// Up to `size` unpacked bytes; 0 once it has stopped.
size_t frames_read(struct frames *frames, char *room, size_t size);

// The end of the frames that have been read in full.
off_t frames_position(const struct frames *frames);

void frames_free(struct frames *frames);
