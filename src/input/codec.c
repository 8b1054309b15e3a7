#include "input/codec.h"

#include "base/cursor.h"

#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

// The most that `zstd --long` uses, and more than xz's largest dictionary.
enum {
    MAX_WINDOW_LOG = 31,
    XZ_THREADS_MEMORY = 256 << 20,
};

static const char damaged[] = "the data is damaged";
static const char bad_checksum[] = "the checksum is wrong";
static const char window_too_large[] = "it needs a window of more than 2 GB";
const char codec_no_memory[] = "out of memory";

// gzip and xz allow zero bytes after a part. True if another part follows them.
static bool skip_padding(struct codec_stream *stream)
{
    while (stream->in.length > 0 && stream->in.start[0] == '\0')
        stream->in = text_after(stream->in, 1);
    return stream->in.length > 0;
}

static void *gzip_create(void)
{
    struct inflate_state *state = malloc(sizeof *state);
    if (state)
        isal_inflate_init(state);
    return state;
}

static const char *gzip_decode(void *opaque, struct codec_stream *stream)
{
    struct inflate_state *state = opaque;
    if (stream->between_parts) {
        if (!skip_padding(stream))
            return NULL;
        if (stream->in.start[0] != '\x1f')
            return "other data follows its end";
        isal_inflate_reset(state);
    }
    state->crc_flag = ISAL_GZIP;
    state->next_in = (uint8_t *)stream->in.start;
    state->avail_in = (uint32_t)MIN(stream->in.length, INT32_MAX);
    state->next_out = (uint8_t *)stream->out;
    state->avail_out = (uint32_t)MIN(stream->out_end - stream->out, INT32_MAX);
    int status = isal_inflate(state);
    stream->in = text_between((const char *)state->next_in, text_end(stream->in));
    stream->out = (char *)state->next_out;
    stream->between_parts = state->block_state == ISAL_BLOCK_FINISH;
    if (status == ISAL_INCORRECT_CHECKSUM)
        return bad_checksum;
    return status < 0 ? damaged : NULL;
}

// Only bgzip's members tell their size, in an extra field of the header.
static size_t gzip_frame_size(struct text bytes)
{
    const size_t extra_field = 10, size_field = 16;
    if (bytes.length < size_field + 2 || !text_starts_with(bytes, "\x1f\x8b\x08\x04") ||
        memcmp(bytes.start + extra_field, "\6\0BC\2\0", size_field - extra_field) != 0)
        return 0;
    struct cursor field = cursor_over(bytes.start + size_field, 2, false);
    size_t size = (size_t)cursor_u16(&field) + 1;
    return size <= bytes.length ? size : 0;
}

static void *zstd_create(void)
{
    ZSTD_DCtx *state = ZSTD_createDCtx();
    if (state)
        ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    return state;
}

static const char *zstd_decode(void *state, struct codec_stream *stream)
{
    if (stream->between_parts && stream->in.length == 0)
        return NULL;
    ZSTD_inBuffer in = {stream->in.start, stream->in.length, 0};
    ZSTD_outBuffer out = {stream->out, (size_t)(stream->out_end - stream->out), 0};
    size_t status = ZSTD_decompressStream(state, &out, &in);
    stream->in = text_after(stream->in, in.pos);
    stream->out += out.pos;
    stream->between_parts = status == 0;
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_no_error:
        return NULL;
    case ZSTD_error_checksum_wrong:
        return bad_checksum;
    case ZSTD_error_frameParameter_windowTooLarge:
        return window_too_large;
    case ZSTD_error_memory_allocation:
        return codec_no_memory;
    default:
        return damaged;
    }
}

static void zstd_destroy(void *state)
{
    ZSTD_freeDCtx(state);
}

static size_t zstd_frame_size(struct text bytes)
{
    size_t size = ZSTD_findFrameCompressedSize(bytes.start, bytes.length);
    return ZSTD_isError(size) ? 0 : size;
}

// From 5.4 on, liblzma unpacks the blocks of `xz -T` on several threads.
static lzma_ret xz_start(lzma_stream *state, size_t jobs)
{
    const uint64_t limit = UINT64_C(1) << MAX_WINDOW_LOG;
#if LZMA_VERSION >= 50040002
    const lzma_mt options = {
        .threads = (uint32_t)jobs, .memlimit_threading = XZ_THREADS_MEMORY, .memlimit_stop = limit};
    if (jobs > 1)
        return lzma_stream_decoder_mt(state, &options);
#else
    (void)jobs;
#endif
    return lzma_stream_decoder(state, limit, 0);
}

static void *xz_create(void)
{
    return calloc(1, sizeof(lzma_stream));
}

static const char *xz_decode(void *opaque, struct codec_stream *stream)
{
    lzma_stream *state = opaque;
    if (stream->between_parts) {
        if (!skip_padding(stream))
            return NULL;
        if (xz_start(state, stream->jobs) != LZMA_OK)
            return codec_no_memory;
    }
    state->next_in = (const uint8_t *)stream->in.start;
    state->avail_in = stream->in.length;
    state->next_out = (uint8_t *)stream->out;
    state->avail_out = (size_t)(stream->out_end - stream->out);
    lzma_ret status = lzma_code(state, LZMA_RUN);
    stream->in = (struct text){(const char *)state->next_in, state->avail_in};
    stream->out = (char *)state->next_out;
    stream->between_parts = status == LZMA_STREAM_END;
    switch (status) {
    case LZMA_OK:
    case LZMA_STREAM_END:
    case LZMA_BUF_ERROR: // it wants more input
        return NULL;
    case LZMA_MEMLIMIT_ERROR:
        return window_too_large;
    case LZMA_MEM_ERROR:
        return codec_no_memory;
    default:
        return "the data is damaged or its checksum is wrong";
    }
}

static void xz_destroy(void *state)
{
    lzma_end(state);
    free(state);
}

const struct codec *codec_for(struct text head)
{
    static const struct codec gzip = {"gzip", gzip_create, gzip_decode, free, gzip_frame_size};
    static const struct codec zstd = {"zstd", zstd_create, zstd_decode, zstd_destroy,
                                      zstd_frame_size};
    static const struct codec xz = {"xz", xz_create, xz_decode, xz_destroy};
    if (text_starts_with(head, "\x1f\x8b"))
        return &gzip;
    // pzstd begins with a skippable frame, whose magic number has 16 values.
    if (text_starts_with(head, "\x28\xb5\x2f\xfd") ||
        (head.length > 0 && (head.start[0] & 0xf0) == 0x50 &&
         text_starts_with(text_after(head, 1), "\x2a\x4d\x18")))
        return &zstd;
    if (text_starts_with(head, "\3757zXZ"))
        return &xz;
    return NULL;
}

// ISA-L misjudges the checksum of a gzip header that reaches it in parts.
size_t codec_head_size(struct text head)
{
    const int has_header_checksum = 2;
    bool needs_whole_header = text_starts_with(head, "\x1f\x8b") && head.length > 3 &&
                              (head.start[3] & has_header_checksum);
    return needs_whole_header ? CODEC_LONGEST_HEAD : head.length;
}
