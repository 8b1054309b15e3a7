// The blocks of an FST file, GTKWave's format: each is a type, a length and a body. Numbers of
// eight bytes are big-endian, and the others are LEB128.
#pragma once

#include "formats/waves/fst_unpack.h"
#include "formats/waves/signals.h"

enum {
    FST_MAX_UNPACKED = 1 << 30 // bytes, of any one part
};

// The body of a block.
struct fst_span {
    uint64_t start, end;
};

struct fst_file {
    const struct reader *reader;
    struct buffer whole; // the file, if it was wrapped in gzip
    uint64_t size;
    ARRAY(struct fst_span) changes; // the blocks of changes, in order of time
    ARRAY(uint32_t) widths;         // in characters, by handle from 0
    ARRAY(uint64_t) pauses;         // the times of $dumpoff
    bool has_header;
    int time_exponent; // one unit of time is 10 to this power, in seconds
    bool is_past_limit;
    uint64_t at; // for messages: where reading has come to
};

// Finds the blocks, and reads all but those of changes. fst_file_free must follow.
bool fst_file_open(struct fst_file *file, const struct reader *reader, struct wave_signals *signals,
                   struct error *error);
void fst_file_free(struct fst_file *file);

// Each of these gives a cursor on bytes that are kept in `room`.
bool fst_read(struct fst_file *file, struct fst_span span, struct buffer *room,
              struct cursor *bytes, struct error *error);
bool fst_expand(struct fst_file *file, enum fst_method method, struct cursor packed, uint64_t size,
                struct buffer *room, struct cursor *bytes, struct error *error);

// These yield false.
bool fst_past_limit(struct fst_file *file, struct error *error);
bool fst_damaged(const struct fst_file *file, struct error *error);
