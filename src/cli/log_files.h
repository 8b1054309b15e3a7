// The files of one recording: the log, its draft, and the logs of further programs.
//
// The draft is an empty file beside the log. The first program that has a call to write renames it
// to the log, so an earlier log stays until then. Each later program writes LOG.PID.
#pragma once

#include "base/output.h"

struct log_files {
    struct output draft; // for a pipe or a device, that itself
    int earlier;         // the file that had the log's name, locked; or -1
    bool made_earlier;   // there was none, so an empty one holds the lock
};

// Also sets the recorder's environment. log_files_close must follow, even on failure.
bool log_files_open(struct log_files *files, const char *path, struct error *error);

// Whether a program has made the draft the log.
bool log_files_are_claimed(const struct log_files *files);

// After the program's end: removes the LOG.PID files of the recording that was replaced, and names
// the new ones. Returns how many new ones there are.
size_t log_files_review(const struct log_files *files, const struct warner *warner);

// Removes a draft that was not claimed. Fails if the log's last bytes could not be written.
bool log_files_close(struct log_files *files, struct error *error);
