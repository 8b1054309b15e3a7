// A file or pipe as a stream of bytes, decompressed if it is gzip, zstd or xz.
//
// Whatever precedes a cut or a fault is delivered first. A compressed file that is cut short just
// ends, and input_was_cut says so; damage and a wrong checksum are errors.
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <time.h>

struct input;

// "-" is standard input. The path is borrowed until input_close.
struct input *input_open(const char *path, struct error *error);

// Opens a file of an input that is a folder. NULL, with the error, if there is none.
struct input *input_open_member(const struct input *folder, const char *name, struct error *error);

// Reads these bytes as they are. Both arguments are borrowed until input_close.
struct input *input_open_memory(const char *name, struct text bytes, struct error *error);

// Opens a second stream on an input that has not been read yet. For a pipe, it ends after
// `pipe_limit` bytes, which are held in memory. Close it before the first is used again.
struct input *input_fork(struct input *input, size_t pipe_limit, struct error *error);

// Lets a compressed file be unpacked on so many threads, where its frames allow that.
void input_set_jobs(struct input *input, size_t jobs);

void input_close(struct input *input);

// Reads `size` bytes, or fewer if the input ends or a pipe has no more waiting. 0 bytes mean the
// end.
bool input_read(struct input *input, char *room, size_t size, size_t *got, struct error *error);

// From any thread: makes the reads of a pipe fail, even one that is waiting for its writer.
void input_abandon(struct input *input);

// Shows the next `size` bytes, fewer only at the end or at a fault, without consuming them. They
// are valid until the next read or peek.
bool input_peek(struct input *input, size_t size, struct text *head, struct error *error);

// As input_peek, but it shows only the first `count` lines if they are shorter, and waits for no
// more.
bool input_peek_lines(struct input *input, size_t count, size_t size, struct text *head,
                      struct error *error);

// Consumes bytes that input_peek has shown.
void input_skip(struct input *input, size_t size);

// Fails, with the reason, for a pipe and for a compressed file. `format` is the name of the format
// that needs to seek.
bool input_require_seekable(const struct input *input, const char *format, struct error *error);

// Reads a seekable input at any offset, from any thread, and leaves its stream where it is. Fewer
// than `size` bytes mean the end.
bool input_read_at(const struct input *input, uint64_t offset, char *room, size_t size, size_t *got,
                   struct error *error);

struct input_facts {
    const char *name;        // for messages
    const char *compression; // or NULL
    bool is_file;            // not a pipe, so the two below are known
    bool is_folder;          // it has no bytes of its own
    uint64_t stored_size;    // also known of bytes in memory
    struct timespec modified;
};

const struct input_facts *input_facts(const struct input *input);

// How much of the stored (compressed) size has been taken.
uint64_t input_stored_position(const struct input *input);

bool input_was_cut(const struct input *input);
