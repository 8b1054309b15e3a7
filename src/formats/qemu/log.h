// The resolve step of a QEMU log: turns its records into the instructions that ran.
#pragma once

#include "trace/format.h"

#define HOW_TO_RECORD                                                                              \
    "record it with '-d in_asm,exec,nochain', or with '-one-insn-per-tb' ('-singlestep' up to "    \
    "QEMU 8.0)"

#define NOTHING_RAN "this QEMU log does not show what ran; record it with '-d in_asm,exec,nochain'"

struct log;

struct log_traits {
    bool has_entries;    // without "Trace" lines, each register dump counts as the entry to a block
    bool may_be_chained; // and nothing in the log would show it
    bool needs_entry;    // the head has none, so the log may be one of traps alone
};

// NULL when memory runs out.
struct log *qemu_log_create(struct log_traits traits);
void qemu_log_free(struct log *log);

// The reader's state is the log.
bool qemu_resolve(struct reader *reader, struct batch *batch, struct error *error);
