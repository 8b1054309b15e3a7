// The resolve step of a QEMU log: turns its records into the instructions that ran.
#pragma once

#include "trace/format.h"

#define HOW_TO_RECORD                                                                              \
    "record it with '-d in_asm,exec,nochain', or with '-one-insn-per-tb' ('-singlestep' up to "    \
    "QEMU 8.0)"

struct log;

// In a log without "Trace" lines, each register dump counts as the entry to a block. NULL when
// memory runs out.
struct log *qemu_log_create(bool has_entries);
void qemu_log_free(struct log *log);

// The reader's state is the log.
bool qemu_resolve(struct reader *reader, struct batch *batch, struct error *error);
