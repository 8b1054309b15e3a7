// Runs a program with the recorder preloaded, and writes its log from the spool that they share.
#pragma once

#include "base/error.h"

struct recording_outcome {
    int wait_status;
    bool has_calls;  // some program called a hook
    int write_fault; // the errno that cut the log short, or 0
};

// `words` are the program's argv; the first is looked for in PATH. Until there is a call to
// write, an earlier log stays as it was. Call this once in a process: it changes the environment
// and leaves signals blocked.
bool recording_run(const char *const *words, const char *log_path, const struct warner *warner,
                   struct recording_outcome *outcome, struct error *error);
