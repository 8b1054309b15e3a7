// The log file and its spool, as the recorded program sees them.
#pragma once

#include "spool.h"

#include <limits.h>
#include <sys/stat.h>

// A zeroed log is closed.
struct log {
    struct spool *spool; // never unmapped, since other threads may be storing into it
    bool is_watched;     // 'tracegloss record' has the spool too
    int descriptor;
    struct stat identity;
    off_t kept_size; // of what the file held before
    char path[PATH_MAX];
};

enum log_claim {
    CLAIM_ANY,   // the program named the file: empty it
    CLAIM_FIRST, // the environment did: leave it to the first program that wrote to it
};

// A file that is taken gives way to "PATH.PID". False, with errno, leaves the log closed.
bool tracegloss_log_open(struct log *log, const char *path, enum log_claim claim);
void tracegloss_log_close(struct log *log);

// tracegloss_spool_lock with a descriptor that is sure to be the log's.
struct spool_writer tracegloss_log_lock(struct log *log);
