#include "formats/tgt/writer.h"

#include "formats/tgt/decoder.h"
#include "program/build.h"

#include <isa-l/crc.h>
#include <limits.h>
#include <sys/param.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1,
    MAX_BUILD_ID = 256, // bytes
};

uint32_t tgt_checksum(uint32_t so_far, struct text bytes)
{
    return crc32_gzip_refl(so_far, (const uint8_t *)bytes.start, bytes.length);
}

static void store_number(char *at, uint32_t number, size_t size)
{
    number = htole32(number);
    memcpy(at, &number, size);
}

bool tgt_writer_open(struct tgt_writer *writer, struct output *output,
                     const struct tgt_header *header, struct error *error)
{
    *writer = (struct tgt_writer){.output = output, .compressor = ZSTD_createCCtx()};
    if (!writer->compressor)
        return error_no_memory(error);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    char bytes[TGT_HEADER_SIZE] = TGT_MAGIC;
    store_number(bytes + 8, TGT_VERSION, 2);
    store_number(bytes + 10, header->flags, 2);
    store_number(bytes + 12, header->machine, 2);
    store_number(bytes + 14, header->word_size, 1);
    store_number(bytes + 15, header->is_big_endian, 1);
    store_number(bytes + 16, tgt_checksum(0, (struct text){bytes, 16}), 4);
    buffer_add_bytes(&output->buffer, bytes, sizeof bytes);
    return true;
}

void tgt_writer_close(struct tgt_writer *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    buffer_free(&writer->records);
    *writer = (struct tgt_writer){0};
}

void tgt_writer_add(struct tgt_writer *writer, struct text records)
{
    buffer_add_text(&writer->records, records);
}

static void add_bytes(struct tgt_writer *writer, const uint8_t *start, const uint8_t *end)
{
    buffer_add_bytes(&writer->records, start, (size_t)(end - start));
}

static void add_sized(struct tgt_writer *writer, enum tgt_code code, const uint8_t *fields,
                      const uint8_t *end)
{
    uint8_t head[16];
    add_bytes(writer, head, tgt_put(tgt_put_code(head, code), (uint64_t)(end - fields)));
    add_bytes(writer, fields, end);
}

void tgt_writer_add_track(struct tgt_writer *writer, uint32_t hart, struct text records)
{
    uint8_t select[16];
    if (writer->selected != (uint64_t)hart + 1)
        add_bytes(writer, select, tgt_put(tgt_put_code(select, TGT_SELECT), hart));
    writer->selected = (uint64_t)hart + 1;
    tgt_writer_add(writer, records);
}

void tgt_track_add_event(struct tgt_track *track, const struct event *event)
{
    struct text name = event_text(event);
    if (event->kind == EVENT_RESTART) {
        tgt_track_add_reset(track, event->flags & IS_FOR_ALL_HARTS ? TGT_RESET_IS_OF_ALL : 0,
                            name.start, name.length);
        return;
    }
    unsigned flags = 0;
    for (size_t i = 0; i < COUNT_OF(tgt_trap_flags); i++)
        flags |= event->flags & tgt_trap_flags[i].of_event ? tgt_trap_flags[i].stored : 0;
    tgt_track_add_trap(track, &(struct tgt_trap){flags, event->pc, event->value, event->address,
                                                 name.start, name.length, event->status});
}

void tgt_writer_add_image(struct tgt_writer *writer, uint32_t process, const struct elf *elf,
                          uint64_t bias)
{
    struct build build = build_of_elf(elf);
    uint8_t fields[64 + MAX_BUILD_ID + PATH_MAX];
    uint8_t *end = tgt_put(tgt_put(tgt_put(fields, process), bias), build.checksum);
    end = tgt_put_bytes(end, build.id.start, MIN(build.id.length, MAX_BUILD_ID));
    add_sized(writer, TGT_IMAGE, fields,
              tgt_put_bytes(end, elf->path, strnlen(elf->path, PATH_MAX)));
}

void tgt_writer_add_end(struct tgt_writer *writer, enum tgt_ending ending, unsigned number)
{
    uint8_t fields[16];
    add_sized(writer, TGT_END, fields, tgt_put(tgt_put(fields, ending), number));
}

bool tgt_writer_flush(struct tgt_writer *writer, struct error *error)
{
    if (writer->records.length == 0 && !writer->records.failed)
        return true;
    struct buffer *stored = &writer->output->buffer;
    char *chunk = buffer_reserve(stored, TGT_CHUNK_HEAD_SIZE + TGT_MAX_CHUNK);
    if (!chunk || writer->records.failed)
        return error_no_memory(error);
    ZSTD_inBuffer in = {writer->records.bytes, writer->records.length, 0};
    ZSTD_outBuffer out = {chunk + TGT_CHUNK_HEAD_SIZE, TGT_MAX_CHUNK, 0};
    // There is room for twice the input, so only an allocation can fail.
    if (ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush) != 0)
        return error_no_memory(error);
    writer->records.length = 0;
    store_number(chunk, (uint32_t)out.pos, 4);
    uint32_t checksum = tgt_checksum(0, (struct text){chunk, 4});
    store_number(chunk + 4, tgt_checksum(checksum, (struct text){out.dst, out.pos}), 4);
    stored->length += TGT_CHUNK_HEAD_SIZE + out.pos;
    return output_flush(writer->output, error);
}
