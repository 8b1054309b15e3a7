// The file that `run` writes: its header, and its chunks. See docs/tgt-format.md.
#include "formats/riscv/habits.h"
#include "formats/tgt/decoder.h"
#include "formats/tgt/registers.h"
#include "formats/tgt/writer.h"

#include <zstd.h>
#include <zstd_errors.h>

enum {
    CERTAIN = 1 << 20, // records, as `detect` counts them
};

struct tgt_file {
    uint64_t chunk_offset, next_offset;
    ZSTD_DCtx *decompressor;
    struct tgt_decoder decoder;
    // Where registers are wanted, events go through this batch first.
    struct tgt_registers *registers;
    struct batch decoded;
    size_t taken;                    // of its events
    char records[TGT_MAX_CHUNK + 1]; // a chunk that fills this is too long
};

static size_t detect(const struct line_index *head)
{
    return text_starts_with(head->block, TGT_MAGIC) ? CERTAIN : 0;
}

static struct cursor cursor_of(struct text bytes)
{
    return cursor_over(bytes.start, bytes.length, false);
}

static bool read_header(const struct reader *reader, struct text head, struct tgt_header *header,
                        struct error *error)
{
    if (!text_starts_with(head, TGT_MAGIC))
        return error_set(error, "%s: byte 0: this is not a file that 'tracegloss run' wrote",
                         reader->name);
    struct cursor fields = cursor_of(text_after(head, TGT_MAGIC_SIZE));
    unsigned version = cursor_u16(&fields);
    header->flags = cursor_u16(&fields);
    header->machine = cursor_u16(&fields);
    header->word_size = cursor_u8(&fields);
    header->is_big_endian = cursor_u8(&fields);
    uint32_t checksum = cursor_u32(&fields);
    if (fields.failed)
        return error_set(error, "%s: byte %zu: the file is cut short", reader->name, head.length);
    if (checksum != tgt_checksum(0, (struct text){head.start, TGT_HEADER_SIZE - sizeof checksum}))
        return error_set(error, "%s: byte 0: the header is damaged", reader->name);
    return version == TGT_VERSION ||
           error_set(error, "%s: version %u of the format needs a later tracegloss", reader->name,
                     version);
}

static bool open_file(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct tgt_header header;
    if (!read_header(reader, head->block, &header, error))
        return false;
    enum isa isa = isa_of_elf(header.machine, header.word_size, header.is_big_endian);
    if (reader->isa == ISA_UNKNOWN)
        reader->isa = isa;
    if (header.flags & TGT_SYSTEM_MODE && isa_is_riscv(isa))
        reader->habits.boot_rom = (struct boot_rom)RISCV_BOOT_ROM;
    if (!(header.flags & TGT_HAS_ACCESSES))
        reader->supplies &= ~CONTENT_MEMORY;
    if (!(header.flags & TGT_HAS_ALL_TRAPS))
        reader->supplies &= ~CONTENT_TRAPS;
    if (!tgt_registers_are_possible(&header, isa) || reader->isa != isa)
        reader->supplies &= ~CONTENT_REGISTERS;
    struct tgt_file *file = reader->state = calloc(1, sizeof *file);
    if (!file || !(file->decompressor = ZSTD_createDCtx()))
        return error_no_memory(error);
    ZSTD_DCtx_setParameter(file->decompressor, ZSTD_d_windowLogMax, TGT_MAX_WINDOW_LOG);
    return true;
}

static void close_file(struct reader *reader)
{
    struct tgt_file *file = reader->state;
    if (!file)
        return;
    ZSTD_freeDCtx(file->decompressor);
    tgt_decoder_free(&file->decoder);
    tgt_registers_free(file->registers);
    batch_free(&file->decoded);
    free(file);
}

static void unpack(struct tgt_file *file, struct text stored, struct batch *batch)
{
    ZSTD_inBuffer in = {stored.start, stored.length, 0};
    ZSTD_outBuffer out = {file->records, sizeof file->records, 0};
    size_t status = 0;
    while (in.pos < in.size && out.pos < out.size && !ZSTD_isError(status))
        status = ZSTD_decompressStream(file->decompressor, &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        batch->out_of_memory = true;
    else if (ZSTD_isError(status) || out.pos == out.size)
        batch->damage = "this chunk cannot be decompressed";
    else
        file->decoder.records = cursor_over(file->records, out.pos, false);
}

// Gives the decoder the next chunk, or marks the batch as the last.
static bool next_chunk(struct reader *reader, struct batch *batch, struct error *error)
{
    struct tgt_file *file = reader->state;
    file->chunk_offset = file->next_offset;
    struct text bytes;
    if (!input_peek(reader->input, TGT_CHUNK_HEAD_SIZE, &bytes, error))
        return false;
    if (file->decoder.has_ended) {
        batch->is_last = true;
        batch->damage = bytes.length > 0 ? "other data follows the end of the recording" : NULL;
        return true;
    }
    struct cursor head = cursor_of(bytes);
    size_t size = cursor_u32(&head);
    uint32_t checksum = cursor_u32(&head);
    if (size <= TGT_MAX_CHUNK &&
        !input_peek(reader->input, TGT_CHUNK_HEAD_SIZE + size, &bytes, error))
        return false;
    batch->is_cut = size <= TGT_MAX_CHUNK && bytes.length < TGT_CHUNK_HEAD_SIZE + size;
    if (batch->is_cut)
        return true;
    struct text stored = text_after(bytes, TGT_CHUNK_HEAD_SIZE);
    if (size > TGT_MAX_CHUNK ||
        checksum != tgt_checksum(tgt_checksum(0, (struct text){bytes.start, 4}), stored)) {
        batch->damage = "this chunk is damaged";
        return true;
    }
    unpack(file, stored, batch);
    input_skip(reader->input, bytes.length);
    file->next_offset += bytes.length;
    return true;
}

static bool decode_events(struct reader *reader, struct batch *batch, struct error *error)
{
    struct tgt_file *file = reader->state;
    if (file->next_offset == 0) {
        struct text header;
        if (!input_peek(reader->input, TGT_HEADER_SIZE, &header, error))
            return false;
        input_skip(reader->input, header.length);
        file->next_offset = header.length;
    }
    if (cursor_left(&file->decoder.records) == 0 && !next_chunk(reader, batch, error))
        return false;
    tgt_decode(&file->decoder, reader, batch);
    batch->offset = file->chunk_offset;
    return !batch->out_of_memory || error_no_memory(error);
}

static bool read_with_registers(struct reader *reader, struct batch *batch, struct error *error)
{
    struct tgt_file *file = reader->state;
    struct batch *decoded = &file->decoded;
    if (!file->registers && !(file->registers = tgt_registers_create(reader->isa)))
        return error_no_memory(error);
    if (file->taken == decoded->events.count) {
        file->taken = 0;
        batch_reset(decoded);
        if (!decode_events(reader, decoded, error))
            return false;
    }
    while (file->taken < decoded->events.count && !batch_is_full(batch) && !batch->out_of_memory)
        file->taken += tgt_registers_take(file->registers, &decoded->events.items[file->taken],
                                          reader->needs, batch);
    batch->offset = decoded->offset;
    if (file->taken == decoded->events.count) {
        batch->is_last = decoded->is_last;
        batch->is_cut = decoded->is_cut;
        batch->damage = decoded->damage;
    }
    return !batch->out_of_memory || error_no_memory(error);
}

static bool read_events(struct reader *reader, struct batch *batch, struct error *error)
{
    struct tgt_file *file = reader->state;
    bool wants_registers = reader->needs & reader->supplies & CONTENT_REGISTERS;
    file->decoder.needs = reader->needs | (wants_registers ? CONTENT_MEMORY : 0);
    return (wants_registers ? read_with_registers : decode_events)(reader, batch, error);
}

const struct format tgt_format = {
    .name = "tgt",
    .summary = "what 'tracegloss run' records",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_RANGES | CONTENT_OPCODES | CONTENT_TRAPS |
                CONTENT_MEMORY | CONTENT_CONTEXTS | CONTENT_REGISTERS,
    // All accesses of instructions; not those that a trap or a system call makes.
    .shows = {.traps = SHOWS_ALL, .loads = SHOWS_ALL, .stores = SHOWS_ALL},
    .reports_restarts = true,
    .detect = detect,
    .open = open_file,
    .close = close_file,
    .read = read_events,
};
