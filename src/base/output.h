// Where results go: standard output, a pipe or device, or a file that appears only when complete.
//
// Add to `buffer`, and call output_drain now and then so that it stays small.
#pragma once

#include "base/buffer.h"

struct stat;

struct output {
    struct buffer buffer;
    const char *name; // for messages
    int descriptor;
    bool is_file;
    uint64_t position;    // how much has been written
    char *final_path;     // NULL unless a regular file is being replaced
    char *temporary_path; // the unfinished file beside it, until output_commit
};

// True for /dev/stdout, also where the shell has sent that to a regular file.
bool output_is_standard(const struct stat *file);

// A path of NULL or "-" is standard output. The path is borrowed until output_close, which must
// follow even on failure.
bool output_open(struct output *output, const char *path, struct error *error);

// Writes `buffer` out and empties it.
bool output_flush(struct output *output, struct error *error);

// The same, once there is enough to be worth a system call.
static inline bool output_drain(struct output *output, struct error *error)
{
    return output->buffer.length < (128 << 10) || output_flush(output, error);
}

// Writes `buffer`, then another buffer without copying it, and empties that. A file is written in
// aligned pieces, so the last bytes may be left in `buffer`.
bool output_write(struct output *output, struct buffer *other, struct error *error);

// Flushes and closes, and renames a temporary file to the final path.
bool output_commit(struct output *output, struct error *error);

// Without a commit, a file is discarded and a stream gets what was buffered.
void output_close(struct output *output);
