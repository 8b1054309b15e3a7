// Runs a program with the recorder preloaded, and writes its log from the spool that they share.
#pragma once

#include "base/error.h"

struct recording_outcome {
    int wait_status;
    bool spool_was_taken; // by a program that called a hook
    int write_fault;      // the errno that cut the log short, or 0
};

// `words` are the program's argv. This is for once in a process: it changes the environment and
// leaves signals blocked.
bool recording_run(const char *program, const char *const *words, const char *log_path,
                   struct recording_outcome *outcome, struct error *error);
