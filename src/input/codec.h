// The decompressors, each behind the same three functions.
#pragma once

#include "base/text.h"

struct codec_stream {
    struct text in; // the codec takes from the front
    char *out;      // and advances this
    char *out_end;
    bool between_parts; // a member or frame has just ended, so the file may end here
    size_t jobs;        // threads that the codec may use
};

struct codec {
    const char *name;
    void *(*create)(void); // NULL when memory runs out
    // Decodes until the input or the room runs out. Returns NULL, or what is wrong in words.
    const char *(*decode)(void *state, struct codec_stream *stream);
    void (*destroy)(void *state);
    // Optional: the size of the frame that starts these bytes, if it is all there and can be
    // unpacked by itself; else 0.
    size_t (*frame_size)(struct text bytes);
};

enum {
    CODEC_MAGIC_SIZE = 6,
    CODEC_LONGEST_HEAD = 128 << 10,
};

// The codec for a file that starts with these bytes, or NULL.
const struct codec *codec_for(struct text head);

// How much of such a file the first call of `decode` should have, if the file is that long.
size_t codec_head_size(struct text head);

// The fault that `decode` returns when memory runs out.
extern const char codec_no_memory[];
