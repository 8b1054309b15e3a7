// Cuts an input into blocks of whole records: the split step of every reader.
#pragma once

#include "trace/trace.h"

enum block_end {
    BLOCKS_GO_ON,
    BLOCKS_ENDED,
    BLOCKS_CUT,      // inside a record, or inside the compressed data
    BLOCKS_TOO_LONG, // the next record is beyond TRACE_MAX_RECORD
    BLOCKS_FAILED,
};

struct blocks {
    struct input *input;
    const struct format *format;
    const struct reader *reader;
    size_t block_size;
    bool looks_back; // the lines that cleaning.h needs are put before each block

    uint64_t offset;     // of the next block
    struct buffer carry; // the incomplete record that followed the last block
    struct buffer look_back;
    enum block_end end;
    struct error failure; // for BLOCKS_FAILED
};

// Sets the batch's block, its offset and `is_last`. False only when memory runs out.
bool blocks_next(struct blocks *blocks, struct batch *batch);
