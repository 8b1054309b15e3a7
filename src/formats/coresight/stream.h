// The bytes of one trace source on their way through a decoder: finds where it can start, and
// where it can start again after a contradiction or lost bytes.
#pragma once

#include "formats/coresight/flow.h"

// It must not move while it is open.
struct etm_stream {
    struct etm_unit unit;
    struct etm_decoder *decoder;
    struct etm_flow flow;

    struct buffer bytes; // the latest; more may be appended at any time
    uint64_t start;      // the offset of the first of them
    uint64_t position;   // of the next to decode
    uint64_t sync;       // of the A-sync packet at which the decoder was started
    uint64_t first_sync;
    uint64_t hole; // with `has_hole`: bytes are missing before this offset
    bool has_hole, has_synced, is_decoding;
    bool is_whole; // for the caller to set: no more bytes will come
    bool has_ended;
};

// What a stream is followed through. All of a trace's streams share it.
struct etm_code {
    struct etm_memory memory;
    struct code_walker walker;
};

// The stream must be zeroed, but for `bytes`. Close it whether or not this succeeds.
bool etm_stream_open(struct etm_stream *stream, const struct etm_unit *unit, struct etm_code *code,
                     struct error *error);
void etm_stream_close(struct etm_stream *stream);

// Says that bytes are missing after those so far, all of which must then be decoded before this is
// called again.
void etm_stream_add_hole(struct etm_stream *stream);

// Decodes a few hundred bytes. False if it needs more, or has ended.
bool etm_stream_advance(struct etm_stream *stream);

// How many of the flow's first steps are final.
static inline size_t etm_stream_ready(const struct etm_stream *stream)
{
    const struct etm_flow *flow = &stream->flow;
    // A time stamp or a count of cycles may yet come for the last.
    bool holds_last = !stream->has_ended && flow->confirmed == flow->steps.count;
    return flow->confirmed - (holds_last && flow->confirmed > 0);
}
