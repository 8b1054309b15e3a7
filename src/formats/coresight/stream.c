#include "formats/coresight/stream.h"

#include <sys/param.h>

enum {
    PIECE = 256,        // at most 24 branches a byte, so this bounds the steps of one call
    HISTORY = 16 << 10, // decoded bytes that are kept, to try other settings on them
    DEFAULT_HELD = 32 << 10,
    PADDING = 12,     // so many zeros begin no packet
    SYNC_LENGTH = 12, // of the longer kind
    SYNC_REACH = 96,  // from an A-sync packet to the first branch after the address that follows it
};

bool etm_stream_open(struct etm_stream *stream, const struct etm_unit *unit, struct etm_code *code,
                     struct error *error)
{
    stream->unit = *unit;
    stream->flow = (struct etm_flow){&stream->unit, &code->walker, UINT64_MAX, DEFAULT_HELD};
    stream->decoder = etm_decoder_open(unit, &code->memory, code->walker.isa,
                                       (struct etm_listener){etm_flow_take, &stream->flow}, error);
    return stream->decoder;
}

void etm_stream_close(struct etm_stream *stream)
{
    etm_decoder_close(stream->decoder);
    buffer_free(&stream->bytes);
    free(stream->flow.steps.items);
}

static uint64_t end_of(const struct etm_stream *stream)
{
    return stream->start + stream->bytes.length;
}

static struct text bytes_between(const struct etm_stream *stream, uint64_t from, uint64_t to)
{
    return (struct text){buffer_text(&stream->bytes).start + (from - stream->start), to - from};
}

void etm_stream_add_hole(struct etm_stream *stream)
{
    stream->has_hole = true;
    stream->hole = end_of(stream);
}

static void forget_old_bytes(struct etm_stream *stream)
{
    size_t done = stream->position - stream->start;
    if (done < 2 * (size_t)HISTORY)
        return;
    stream->start += done - HISTORY;
    stream->bytes.length -= done - HISTORY;
    memmove(stream->bytes.bytes, stream->bytes.bytes + done - HISTORY, stream->bytes.length);
}

// The rest of a buffer that did not fill is zeros, which the decoder takes for a bad packet.
static bool is_padding(const struct etm_stream *stream, uint64_t offset)
{
    static const char zeros[PADDING];
    uint64_t end = MIN(offset + PADDING, end_of(stream));
    struct text bytes = bytes_between(stream, offset, end);
    return memcmp(bytes.start, zeros, bytes.length) == 0 &&
           (bytes.length == PADDING || stream->is_whole);
}

// The address that showed a contradiction is itself sound, so its sync is read again.
static void recover(struct etm_stream *stream)
{
    struct etm_flow *flow = &stream->flow;
    uint64_t offset = MAX(etm_decoder_offset(stream->decoder), stream->start);
    if (flow->is_stuck || flow->counts.walked > flow->max_walked || is_padding(stream, offset)) {
        flow->is_stuck = false;
        etm_flow_pause(flow);
    } else {
        flow->counts.contradictions++;
        etm_flow_drop(flow, "the trace contradicts the code");
        offset -= MIN(offset - stream->start, SYNC_REACH);
    }
    stream->position = MAX(offset, MAX(stream->sync, flow->confirmed_offset) + 1);
    stream->position = MIN(stream->position, stream->has_hole ? stream->hole : end_of(stream));
    stream->is_decoding = false;
}

static bool start_at_sync(struct etm_stream *stream, uint64_t end)
{
    struct text rest = bytes_between(stream, stream->position, end);
    const char *sync = etm_find_sync(rest, etm_is_v4(&stream->unit));
    if (!sync) {
        stream->position = end - MIN(rest.length, SYNC_LENGTH);
        return false;
    }
    stream->sync = stream->position += (uint64_t)(sync - rest.start);
    stream->first_sync = stream->has_synced ? stream->first_sync : stream->sync;
    stream->has_synced = stream->is_decoding = true;
    etm_decoder_reset(stream->decoder);
    return true;
}

// The bytes just before a hole are in doubt, since it is noticed only some way past it.
static void pass_hole(struct etm_stream *stream)
{
    if (stream->has_synced)
        etm_flow_drop(&stream->flow, "bytes of the capture were lost");
    stream->position = stream->hole;
    stream->has_hole = stream->is_decoding = false;
}

static void end_stream(struct etm_stream *stream)
{
    if (stream->is_decoding)
        etm_decoder_finish(stream->decoder);
    etm_flow_pause(&stream->flow);
    etm_flow_end(&stream->flow);
    stream->has_ended = true;
}

bool etm_stream_advance(struct etm_stream *stream)
{
    if (stream->has_ended)
        return false;
    uint64_t end = stream->has_hole ? stream->hole : end_of(stream);
    bool is_complete = stream->has_hole || stream->is_whole;
    if (stream->is_decoding || start_at_sync(stream, end)) {
        uint64_t length = MIN(end - stream->position, PIECE);
        if (is_complete ? length > 0 : end - stream->position >= PIECE + PADDING) {
            uint64_t from = stream->position;
            stream->position += length;
            if (!etm_decoder_feed(stream->decoder, from,
                                  bytes_between(stream, from, from + length)))
                recover(stream);
            return true;
        }
    }
    if (stream->has_hole)
        pass_hole(stream);
    else if (stream->is_whole)
        end_stream(stream);
    else
        forget_old_bytes(stream);
    return is_complete;
}
