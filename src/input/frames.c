#include "input/frames.h"

#include "base/buffer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_JOBS = 16,
    PIECE_SIZE = 32 << 10, // packed; small frames are taken together
    MAX_PACKED = 16 << 20,
    MAX_UNPACKED = 32 << 20,
    UNPACKING_STEP = 1 << 20,
};

// Some whole frames.
struct piece {
    struct buffer packed, unpacked;
    void *codec_state;
    bool is_done, is_good;
};

struct frames {
    const struct codec *codec;
    int descriptor;
    pthread_t threads[MAX_JOBS];
    size_t thread_count;
    off_t position;
    size_t delivered; // of the oldest piece

    pthread_mutex_t lock; // guards the rest
    pthread_cond_t changed;
    struct piece pieces[MAX_JOBS + 1]; // a ring
    size_t piece_count;
    uint64_t oldest, next; // numbers of pieces
    off_t next_position;
    bool has_stopped;
};

// Reads the next frames. False if there is no whole one.
static bool read_piece(struct frames *frames, struct buffer *packed)
{
    packed->length = 0;
    size_t whole = 0;
    for (size_t step = (size_t)2 * PIECE_SIZE; whole == 0 && packed->length < MAX_PACKED;
         step = packed->length) {
        char *room = buffer_reserve(packed, step);
        ssize_t got = room ? pread(frames->descriptor, room, step,
                                   frames->next_position + (off_t)packed->length)
                           : 0;
        if (got <= 0)
            break;
        packed->length += (size_t)got;
        for (size_t size = 1; size > 0 && whole < PIECE_SIZE; whole += size)
            size = frames->codec->frame_size(text_after(buffer_text(packed), whole));
    }
    packed->length = whole;
    frames->next_position += (off_t)whole;
    return whole > 0;
}

static bool unpack(const struct codec *codec, struct piece *piece)
{
    if (!piece->codec_state && !(piece->codec_state = codec->create()))
        return false;
    struct codec_stream stream = {.in = buffer_text(&piece->packed), .between_parts = true};
    for (piece->unpacked.length = 0; stream.in.length > 0 || !stream.between_parts;) {
        char *room = buffer_reserve(&piece->unpacked, UNPACKING_STEP);
        if (!room || piece->unpacked.length > MAX_UNPACKED)
            return false;
        stream.out = room;
        stream.out_end = room + UNPACKING_STEP;
        size_t left = stream.in.length;
        if (codec->decode(piece->codec_state, &stream) ||
            (stream.out == room && stream.in.length == left))
            return false;
        piece->unpacked.length += (size_t)(stream.out - room);
    }
    return true;
}

// With the lock held: unpacks the next piece if there is room for one, and else waits for a change.
static void work_or_wait(struct frames *frames)
{
    if (frames->has_stopped || frames->next - frames->oldest == frames->piece_count) {
        pthread_cond_wait(&frames->changed, &frames->lock);
        return;
    }
    struct piece *piece = &frames->pieces[frames->next++ % frames->piece_count];
    bool is_good = read_piece(frames, &piece->packed);
    pthread_mutex_unlock(&frames->lock);
    is_good = is_good && unpack(frames->codec, piece);
    pthread_mutex_lock(&frames->lock);
    piece->is_done = true;
    piece->is_good = is_good;
    frames->has_stopped |= !is_good;
    pthread_cond_broadcast(&frames->changed);
}

static void *work(void *context)
{
    struct frames *frames = context;
    pthread_mutex_lock(&frames->lock);
    while (!frames->has_stopped)
        work_or_wait(frames);
    pthread_mutex_unlock(&frames->lock);
    return NULL;
}

struct frames *frames_start(const struct codec *codec, int descriptor, off_t position, size_t jobs)
{
    struct frames *frames = malloc(sizeof *frames);
    if (!frames)
        return NULL;
    *frames = (struct frames){
        .codec = codec,
        .descriptor = descriptor,
        .position = position,
        .next_position = position,
        .piece_count = MIN(jobs, MAX_JOBS) + 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    // If the system refuses a thread, fewer do the same job.
    while (frames->thread_count + 1 < MIN(jobs, MAX_JOBS) &&
           pthread_create(&frames->threads[frames->thread_count], NULL, work, frames) == 0)
        frames->thread_count++;
    return frames;
}

size_t frames_read(struct frames *frames, char *room, size_t size)
{
    struct piece *piece;
    pthread_mutex_lock(&frames->lock);
    for (;;) {
        piece = &frames->pieces[frames->oldest % frames->piece_count];
        while (!piece->is_done)
            work_or_wait(frames);
        if (!piece->is_good || frames->delivered < piece->unpacked.length)
            break;
        frames->position += (off_t)piece->packed.length;
        frames->delivered = 0;
        frames->oldest++;
        piece->is_done = false;
        pthread_cond_broadcast(&frames->changed);
    }
    pthread_mutex_unlock(&frames->lock);
    if (!piece->is_good)
        return 0;
    size = MIN(size, piece->unpacked.length - frames->delivered);
    memcpy(room, piece->unpacked.bytes + frames->delivered, size);
    frames->delivered += size;
    return size;
}

off_t frames_position(const struct frames *frames)
{
    return frames->position;
}

void frames_free(struct frames *frames)
{
    if (!frames)
        return;
    pthread_mutex_lock(&frames->lock);
    frames->has_stopped = true;
    pthread_cond_broadcast(&frames->changed);
    pthread_mutex_unlock(&frames->lock);
    for (size_t i = 0; i < frames->thread_count; i++)
        pthread_join(frames->threads[i], NULL);
    for (struct piece *piece = frames->pieces; piece < frames->pieces + frames->piece_count;
         piece++) {
        buffer_free(&piece->packed);
        buffer_free(&piece->unpacked);
        if (piece->codec_state)
            frames->codec->destroy(piece->codec_state);
    }
    pthread_cond_destroy(&frames->changed);
    pthread_mutex_destroy(&frames->lock);
    free(frames);
}
