// Turns what QEMU has logged of traps and resets into records of the recording. plugin/traps.c says
// how the lines get here.
#pragma once

#include "cli/run_command_line.h"
#include "formats/qemu/machine.h"
#include "formats/tgt/writer.h"

struct spool_open_block;

// Zeroed, with the first member set. trap_log_free must follow.
struct trap_log {
    struct tgt_writer *writer;
    struct reader reader; // for the machine, which reads the lines as it does those of any log
    struct qemu_machine machine;
    struct batch batch;
    struct map open_blocks; // by hart: how many of its instructions were started
};

// Whether QEMU's log is free for this, and tells each trap and its CPU.
bool trap_log_is_possible(const struct qemu_command *command);

// Makes the file, and has QEMU log to it. The caller closes the descriptor, unless it is negative.
bool trap_log_start(struct trap_log *log, struct qemu_command *command, int *descriptor,
                    struct error *error);

// The latest block of a hart, which the next lines may prove to have faulted.
bool trap_log_note_block(struct trap_log *log, const struct spool_open_block *block,
                         struct error *error);

// Closes those blocks, and adds the traps and resets.
bool trap_log_take(struct trap_log *log, struct text lines, struct error *error);

void trap_log_free(struct trap_log *log);
