// Undoes the CoreSight formatter, which packs the bytes of several trace sources into frames.
//
// A frame has 16 bytes: 15 of data or source IDs, and one of flags. A trace port may put the sync
// word ff ff ff 7f between frames, and ff 7f between any two halfwords. A capture may start at any
// byte, need not have a sync word, and may have lost bytes on the way.
#pragma once

#include "base/buffer.h"

enum {
    FORMATTER_FRAME_SIZE = 16,
    FORMATTER_ID_COUNT = 0x70, // sources have the IDs from 1 up to but not including this
};

// The data of one frame. Padding is left out, and so is data whose source is not known yet.
struct formatter_frame {
    uint8_t bytes[FORMATTER_FRAME_SIZE], ids[FORMATTER_FRAME_SIZE];
    uint8_t count;
    bool follows_loss; // data of any source may be missing before this frame
};

// Finds the frames of a capture that comes in pieces. The frames do not depend on where the pieces
// end. A zeroed one is at the start of a capture.
struct deformatter {
    struct buffer held;
    size_t position; // in `held`
    size_t trusted;  // the alignment has been checked up to this position
    uint8_t id;      // of the data that comes next
    bool is_aligned, has_ended, has_lost;
    bool knows_id[0x80];
};

// Adds the next piece, which is copied. False when memory runs out.
bool deformatter_feed(struct deformatter *deformatter, struct text piece, bool is_last);

// False once more must be fed. A few KB are held back until the last piece.
bool deformatter_next(struct deformatter *deformatter, struct formatter_frame *frame);

void deformatter_free(struct deformatter *deformatter);

// True if the start of a capture is in frames, and not the bare stream of one source.
bool formatter_is_used(struct text head);

// Appends the data of each source in the start of a capture to `streams[id]`, for a reader that
// must tell which source is which. The caller frees the buffers. False when memory runs out.
bool formatter_split(struct text head, struct buffer streams[FORMATTER_ID_COUNT]);
