// Follows the records of a QEMU log, in order, to the instructions that ran.
#pragma once

#include "trace/format.h"

#define HOW_TO_RECORD                                                                              \
    "record it with '-d in_asm,exec,nochain', or with '-one-insn-per-tb' ('-singlestep' up to "    \
    "QEMU 8.0)"

struct log;

// Without entries, each register dump stands for one. NULL when memory runs out.
struct log *qemu_log_create(bool has_entries);
void qemu_log_free(struct log *log);

// The reader's state is the log.
bool qemu_resolve(struct reader *reader, struct batch *batch, struct error *error);
