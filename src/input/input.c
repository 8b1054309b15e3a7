#include "input/input.h"

#include "base/array.h"
#include "base/buffer.h"
#include "input/codec.h"
#include "input/frames.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STORED_BLOCK = CODEC_LONGEST_HEAD,
    PIPE_SIZE = 1 << 20
};

struct input {
    struct input_facts facts;
    char *own_name;
    int descriptor;
    int abandoned; // of a pipe: an event that input_abandon signals
    off_t origin;  // of a file: standard input need not be at its start
    uint64_t stored_position;
    bool stored_ended;
    const char *memory; // of input_open_memory

    const struct codec *codec;
    void *codec_state;
    struct codec_stream stream;
    char *stored_block;
    struct frames *frames;
    bool has_tried_frames;

    struct buffer peeked;
    struct text ahead; // decoded and not yet consumed: the end of `peeked`, or borrowed memory

    bool ended, cut, failed;
    struct error failure; // reported once everything before it has been read
};

// As read, but it fails once the input is abandoned, and waits on a non-blocking pipe too.
static ssize_t read_pipe(const struct input *input, char *room, size_t size)
{
    struct pollfd requests[] = {{.fd = input->abandoned, .events = POLLIN},
                                {.fd = input->descriptor, .events = POLLIN}};
    if (poll(requests, COUNT_OF(requests), -1) < 0)
        return -1;
    errno = ECANCELED;
    return requests[0].revents ? -1 : read(input->descriptor, room, size);
}

void input_abandon(struct input *input)
{
    if (input->abandoned >= 0)
        eventfd_write(input->abandoned, 1);
}

static size_t read_stored(struct input *input, char *room, size_t size)
{
    while (!input->stored_ended) {
        // pread, so that a fork has a position of its own.
        off_t position = input->origin + (off_t)input->stored_position;
        ssize_t got = input->facts.is_file ? pread(input->descriptor, room, size, position)
                                           : read_pipe(input, room, size);
        if (got > 0) {
            input->stored_position += (uint64_t)got;
            return (size_t)got;
        }
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0) {
            error_format_system(&input->failure, input->facts.name);
            input->failed = true;
        }
        input->stored_ended = true;
    }
    return 0;
}

void input_set_jobs(struct input *input, size_t jobs)
{
    input->stream.jobs = input->facts.is_file ? jobs : 1;
}

// Once a first frame has ended, those after it are unpacked in parallel for as long as that goes
// well.
static size_t read_frames(struct input *input, char *room, size_t size)
{
    struct codec_stream *stream = &input->stream;
    uint64_t position = input->stored_position - stream->in.length;
    if (!input->has_tried_frames && stream->between_parts && stream->jobs > 1 &&
        input->codec->frame_size && position > 0 && position < input->facts.stored_size) {
        input->has_tried_frames = true;
        input->frames = frames_start(input->codec, input->descriptor,
                                     input->origin + (off_t)position, stream->jobs);
    }
    if (!input->frames)
        return 0;
    size_t got = frames_read(input->frames, room, size);
    input->stored_position = (uint64_t)(frames_position(input->frames) - input->origin);
    input->stored_ended = false;
    stream->in.length = 0;
    if (got == 0) {
        frames_free(input->frames);
        input->frames = NULL;
    }
    return got;
}

static size_t decompress(struct input *input, char *room, size_t size)
{
    struct codec_stream *stream = &input->stream;
    size_t got = read_frames(input, room, size);
    if (got > 0)
        return got;
    stream->out = room;
    stream->out_end = room + size;
    for (bool has_ended = false;;) {
        const char *fault = input->codec->decode(input->codec_state, stream);
        if (fault) {
            error_format(&input->failure, "%s: %s stream, near byte %" PRIu64 ": %s",
                         input->facts.name, input->codec->name,
                         input->stored_position - stream->in.length, fault);
            input->failure.is_no_memory = fault == codec_no_memory;
            input->failed = true;
        }
        if (fault || stream->out > room)
            return (size_t)(stream->out - room);
        if (stream->in.length > 0)
            continue;
        stream->in = (struct text){input->stored_block,
                                   read_stored(input, input->stored_block, STORED_BLOCK)};
        // A codec's threads may still have output, which it waits for when it is given no input.
        if (stream->in.length == 0 && (has_ended || input->failed)) {
            input->cut = !stream->between_parts && !input->failed;
            return 0;
        }
        has_ended = stream->in.length == 0;
    }
}

// At least one byte, unless the input has ended.
static size_t read_some(struct input *input, char *room, size_t size)
{
    if (input->ended)
        return 0;
    size_t got = input->codec ? decompress(input, room, size) : read_stored(input, room, size);
    input->ended = got == 0 || input->failed;
    return got;
}

static bool would_block(const struct input *input)
{
    struct pollfd request = {.fd = input->descriptor, .events = POLLIN};
    return !input->facts.is_file && input->stream.in.length == 0 && poll(&request, 1, 0) == 0;
}

static bool report_failure(const struct input *input, size_t delivered, struct error *error)
{
    if (input->facts.is_folder)
        return error_set(error, "%s: %s", input->facts.name, strerror(EISDIR));
    if (delivered > 0 || !input->failed)
        return true;
    *error = input->failure;
    return false;
}

bool input_read(struct input *input, char *room, size_t size, size_t *got, struct error *error)
{
    *got = MIN(size, input->ahead.length);
    memcpy(room, input->ahead.start, *got);
    input_skip(input, *got);
    while (*got < size && !input->ended && (*got == 0 || !would_block(input)))
        *got += read_some(input, room + *got, size - *got);
    return report_failure(input, *got, error);
}

// Shows up to `size` bytes, and waits for `least` of them.
static bool peek(struct input *input, size_t least, size_t size, struct text *head,
                 struct error *error)
{
    struct buffer *peeked = &input->peeked;
    if (input->ahead.length < least && !input->ended) {
        if (input->ahead.length > 0)
            memmove(peeked->bytes, input->ahead.start, input->ahead.length);
        peeked->length = input->ahead.length;
        while (peeked->length < least && !input->ended) {
            size_t step = MIN(size - peeked->length, PIPE_SIZE);
            char *room = buffer_reserve(peeked, step);
            if (!room) {
                // The failure is permanent, since a caller that only peeks may leave it to the next
                // read.
                input->ahead = text_of("");
                input->ended = input->failed = true;
                error_format_no_memory(&input->failure);
                return error_no_memory(error);
            }
            peeked->length += read_some(input, room, step);
        }
        input->ahead = buffer_text(peeked);
    }
    *head = (struct text){input->ahead.start, MIN(size, input->ahead.length)};
    return report_failure(input, head->length, error);
}

bool input_peek(struct input *input, size_t size, struct text *head, struct error *error)
{
    return peek(input, size, size, head, error);
}

bool input_peek_lines(struct input *input, size_t count, size_t size, struct text *head,
                      struct error *error)
{
    size_t length = 0;
    while (count > 0 && length < size) {
        if (!peek(input, length + 1, size, head, error))
            return false;
        if (head->length == length)
            break;
        const char *line_end = memchr(head->start + length, '\n', head->length - length);
        length = line_end ? (size_t)(line_end + 1 - head->start) : head->length;
        count -= line_end != NULL;
    }
    head->length = length;
    return true;
}

void input_skip(struct input *input, size_t size)
{
    input->ahead = text_after(input->ahead, size);
}

bool input_require_seekable(const struct input *input, const char *format, struct error *error)
{
    const struct input_facts *facts = &input->facts;
    if (facts->compression)
        return error_set(error,
                         "%s: the format '%s' cannot be read through %s; unpack it to a file",
                         facts->name, format, facts->compression);
    return facts->is_file || input->memory ||
           error_set(error, "%s: the format '%s' cannot be read from a pipe; save it to a file",
                     facts->name, format);
}

bool input_read_at(const struct input *input, uint64_t offset, char *room, size_t size, size_t *got,
                   struct error *error)
{
    *got = 0;
    if (offset >= input->facts.stored_size)
        return true;
    size = MIN(size, input->facts.stored_size - offset);
    if (input->memory) {
        memcpy(room, input->memory + offset, size);
        *got = size;
    }
    while (*got < size) {
        ssize_t part = pread(input->descriptor, room + *got, size - *got,
                             input->origin + (off_t)(offset + *got));
        if (part == 0)
            break;
        if (part < 0 && errno != EINTR)
            return error_system(error, input->facts.name);
        *got += part > 0 ? (size_t)part : 0;
    }
    return true;
}

static bool choose_codec(struct input *input, struct error *error)
{
    struct text head;
    if (!input_peek(input, CODEC_MAGIC_SIZE, &head, error))
        return false;
    const struct codec *codec = codec_for(head);
    if (!codec)
        return true;
    if (!peek(input, codec_head_size(head), STORED_BLOCK, &head, error))
        return false;
    input->codec = codec;
    input->facts.compression = input->codec->name;
    input->codec_state = input->codec->create();
    input->stored_block = malloc(STORED_BLOCK);
    if (!input->codec_state || !input->stored_block)
        return error_no_memory(error);
    // What was peeked is the codec's input, not its output.
    memcpy(input->stored_block, head.start, head.length);
    input->stream =
        (struct codec_stream){.in = {input->stored_block, head.length}, .between_parts = true};
    input_skip(input, head.length);
    input->ended = false;
    return true;
}

static bool inspect(struct input *input, struct error *error)
{
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0)
        return error_system(error, input->facts.name);
    if (S_ISREG(status.st_mode)) {
        input->origin = lseek(input->descriptor, 0, SEEK_CUR);
        input->facts.is_file = true;
        input->facts.stored_size = (uint64_t)(status.st_size - input->origin);
        input->facts.modified = status.st_mtim;
        return true;
    }
    if (S_ISDIR(status.st_mode)) {
        input->facts.is_folder = input->ended = true;
        return true;
    }
    // A larger pipe means fewer reads. It does not matter if this fails.
    if (S_ISFIFO(status.st_mode))
        fcntl(input->descriptor, F_SETPIPE_SZ, PIPE_SIZE);
    input->abandoned = eventfd(0, EFD_CLOEXEC);
    return input->abandoned >= 0 || error_system(error, input->facts.name);
}

static struct input *create(const char *name, struct error *error)
{
    struct input *input = malloc(sizeof *input);
    if (input)
        *input =
            (struct input){.facts.name = name, .descriptor = -1, .abandoned = -1, .ahead = {"", 0}};
    else
        error_no_memory(error);
    return input;
}

// Opens the path, or without one shares the descriptor.
static struct input *open_stream(const char *name, const char *path, int shared,
                                 struct error *error)
{
    struct input *input = create(name, error);
    if (!input)
        return NULL;
    input->descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(shared, F_DUPFD_CLOEXEC, 0);
    if (inspect(input, error) && (input->facts.is_folder || choose_codec(input, error)))
        return input;
    input_close(input);
    return NULL;
}

struct input *input_open(const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return open_stream("standard input", NULL, STDIN_FILENO, error);
    return open_stream(path, path, -1, error);
}

struct input *input_open_member(const struct input *folder, const char *name, struct error *error)
{
    char *path;
    if (asprintf(&path, "%s/%s", folder->facts.name, name) < 0) {
        error_no_memory(error);
        return NULL;
    }
    struct input *member = open_stream(path, path, -1, error);
    if (member)
        member->own_name = path;
    else
        free(path);
    return member;
}

struct input *input_open_memory(const char *name, struct text bytes, struct error *error)
{
    struct input *input = create(name, error);
    if (input) {
        input->ahead = bytes;
        input->memory = bytes.start;
        input->facts.stored_size = bytes.length;
        input->ended = true;
    }
    return input;
}

struct input *input_fork(struct input *input, size_t pipe_limit, struct error *error)
{
    if (input->facts.is_file || input->facts.is_folder)
        return open_stream(input->facts.name, NULL, input->descriptor, error);
    struct text head;
    if (!input_peek(input, pipe_limit, &head, error))
        return NULL;
    return input_open_memory(input->facts.name, head, error);
}

void input_close(struct input *input)
{
    if (!input)
        return;
    frames_free(input->frames);
    if (input->codec_state)
        input->codec->destroy(input->codec_state);
    if (input->descriptor >= 0)
        close(input->descriptor);
    if (input->abandoned >= 0)
        close(input->abandoned);
    free(input->own_name);
    free(input->stored_block);
    buffer_free(&input->peeked);
    free(input);
}

const struct input_facts *input_facts(const struct input *input)
{
    return &input->facts;
}

uint64_t input_stored_position(const struct input *input)
{
    return input->stored_position;
}

bool input_was_cut(const struct input *input)
{
    return input->cut;
}
