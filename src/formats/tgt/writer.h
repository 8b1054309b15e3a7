// Writes a .tgt file: gathers records, and compresses them into chunks.
#pragma once

#include "base/output.h"
#include "formats/tgt/encoder.h"
#include "program/elf.h"
#include "trace/event.h"

// Adding cannot fail. A lack of memory is reported by the next flush.
struct tgt_writer {
    struct output *output;
    struct ZSTD_CCtx_s *compressor;
    struct buffer records; // of the next chunk
    uint64_t selected;     // the hart plus one
};

// The output is borrowed. tgt_writer_close must follow, even on failure.
bool tgt_writer_open(struct tgt_writer *writer, struct output *output,
                     const struct tgt_header *header, struct error *error);
void tgt_writer_close(struct tgt_writer *writer);

// Whole records of one hart, up to TGT_TRACK_SIZE bytes.
void tgt_writer_add_track(struct tgt_writer *writer, uint32_t hart, struct text records);

// The record of an EVENT_TRAP or an EVENT_RESTART.
void tgt_track_add_event(struct tgt_track *track, const struct event *event);

// Whole records that belong to no hart.
void tgt_writer_add(struct tgt_writer *writer, struct text records);

// `elf->path` is stored as it is, so it should be absolute.
void tgt_writer_add_image(struct tgt_writer *writer, uint32_t process, const struct elf *elf,
                          uint64_t bias);

// The last record. `number` is the exit status or the signal.
void tgt_writer_add_end(struct tgt_writer *writer, enum tgt_ending ending, unsigned number);

// Ask this after each addition, and then flush.
static inline bool tgt_writer_is_full(const struct tgt_writer *writer)
{
    return writer->records.length >= TGT_MAX_CHUNK / 4;
}

// Writes what has been added as a chunk.
bool tgt_writer_flush(struct tgt_writer *writer, struct error *error);

// The check sum of the header and of a chunk.
uint32_t tgt_checksum(uint32_t so_far, struct text bytes);
