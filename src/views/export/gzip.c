#include "views/export/gzip.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

enum {
    PIECE_SIZE = 128 << 10
};

struct gzip {
    struct isal_zstream stream;
    uint32_t checksum;
    _Alignas(uint64_t) uint8_t workspace[ISAL_DEF_LVL1_DEFAULT];
};

struct gzip *gzip_create(void)
{
    struct gzip *gzip = calloc(1, sizeof *gzip);
    if (!gzip)
        return NULL;
    isal_deflate_init(&gzip->stream);
    gzip->stream.gzip_flag = IGZIP_GZIP;
    gzip->stream.level = 1;
    gzip->stream.level_buf = gzip->workspace;
    gzip->stream.level_buf_size = sizeof gzip->workspace;
    return gzip;
}

uint32_t gzip_checksum(const struct gzip *gzip, const struct buffer *plain)
{
    return crc32_gzip_refl(gzip->checksum, (const uint8_t *)buffer_text(plain).start,
                           plain->length);
}

bool gzip_write(struct gzip *gzip, struct buffer *plain, bool is_last, struct output *output,
                struct error *error)
{
    if (plain->failed)
        return error_no_memory(error);
    if (plain->length < PIECE_SIZE && !is_last)
        return true;
    gzip->checksum = gzip_checksum(gzip, plain);
    struct isal_zstream *stream = &gzip->stream;
    stream->next_in = (uint8_t *)plain->bytes;
    stream->avail_in = (uint32_t)plain->length;
    stream->end_of_stream = is_last;
    plain->length = 0;
    while (is_last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0) {
        if (!(stream->next_out = (uint8_t *)buffer_reserve(&output->buffer, PIECE_SIZE)))
            return error_no_memory(error);
        stream->avail_out = PIECE_SIZE;
        if (isal_deflate(stream) != COMP_OK)
            return error_set(error, "%s: compression failed", output->name);
        output->buffer.length += PIECE_SIZE - stream->avail_out;
    }
    return output_drain(output, error);
}
