// The text of ops is most of a log. A listing needs it for one stage at a time, so from a file it
// is not kept but read a second time.
#pragma once

#include "jit/log.h"

// Set the first two members, and leave the rest zeroed; `free(texts.items)` releases it.
struct jit_rereader {
    struct jit_log *log; // read with JIT_ALL_OFFSETS
    struct input *input; // the same bytes, unread
    uint64_t offset;
    ARRAY(struct jit_op_text) texts;
};

// Gives the stage's ops their `text`, which lasts until the next call. Stages must come in order.
bool jit_reread(struct jit_rereader *rereader, const struct jit_stage *stage, struct error *error);
