// Whether recording is on, and the sections in which the recorder does all but store a call.
#pragma once

#include "spool.h"

#include <signal.h>

// Positive while recording: the number of the log. That changes with its name, and in a child.
enum {
    RECORDING_OFF = -1,
    RECORDING_UNDECIDED = 0, // until the first section of this process
    LARGEST_PAGE = 64 << 10,
};

// The kernel zeroes this in a child, also after _Fork or a bare system call, which run no handlers.
// So it has a page to itself.
struct process_state {
    _Alignas(LARGEST_PAGE) atomic_int recording;
    atomic_int unloads; // calls of dlclose that are under way
    pid_t id;
    pthread_once_t once;
    pthread_mutex_t lock; // for the log, its name and whether it is enabled
};

extern __attribute__((visibility("hidden"))) struct process_state tracegloss_process;

// Of the latest log that was opened.
extern __attribute__((visibility("hidden"))) const struct spool *_Atomic tracegloss_current_spool;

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
