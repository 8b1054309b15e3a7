// QEMU as a child process, with the user's console and signals. There is one at a time.
#pragma once

#include "cli/run_command_line.h"

#include <sys/types.h>

struct qemu_process {
    pid_t id;
    bool has_ended;
    int wait_status;
};

// From here on, signals that are sent to this process go to QEMU.
bool qemu_process_start(struct qemu_process *process, const struct qemu_command *command,
                        struct error *error);

// Sets and returns `has_ended`.
bool qemu_process_poll(struct qemu_process *process);
void qemu_process_wait(struct qemu_process *process);

// Asks QEMU to end, and kills it if it does not.
void qemu_process_stop(struct qemu_process *process);

// Whether a signal has come since QEMU ended.
bool qemu_process_was_interrupted(void);

// Returns sooner for a signal, and when QEMU ends.
void qemu_process_sleep(unsigned milliseconds);

// Runs a command, which ends with NULL, without a console. Returns its exit status, or -1.
int qemu_process_try(const char *const *words);
