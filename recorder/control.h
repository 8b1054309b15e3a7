// Whether recording is on, and the sections in which the recorder does all but store a call.
#pragma once

#include "spool.h"

#include <signal.h>

// Positive while recording: the number of the log, which changes with its name.
enum {
    RECORDING_UNDECIDED = -1, // until the first section has looked at the environment
    RECORDING_OFF = 0,
};

extern __attribute__((visibility("hidden"))) atomic_int tracegloss_recording;

// Inside a section a thread takes no signal and cannot be cancelled, and errno is kept.
struct section {
    sigset_t signals;
    int cancel_state, saved_errno;
};

// False, with nothing to end, if the thread is in a section already. That happens when the C
// library calls the program's own instrumented malloc.
bool tracegloss_section_begin(struct section *section);
void tracegloss_section_end(const struct section *section);

// The sole use of the open log, whether or not recording is on.
struct turn {
    int log; // its number; with 0 there is none, and no writer
    bool is_watched;
    struct spool_writer writer;
};

// Inside a section. Ending a turn reports a failed write, and stops the recording.
struct turn tracegloss_turn_begin(void);
void tracegloss_turn_end(struct turn turn);

// Writes what every thread has stored.
void tracegloss_flush(void);
