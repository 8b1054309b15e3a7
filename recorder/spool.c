#include "spool.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CALLS_PER_WRITE = 8192
};

void tracegloss_spool_start(struct spool *spool)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    // QEMU's user mode has no robust locks.
    if (pthread_mutex_init(&spool->lock, &attributes) != 0) {
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_STALLED);
        pthread_mutex_init(&spool->lock, &attributes);
    }
    pthread_mutexattr_destroy(&attributes);
    spool->has_counter = tracegloss_clock_has_counter();
    spool->origin = tracegloss_clock_system();
}

void tracegloss_spool_trim(struct spool_writer writer)
{
    if (ftruncate(writer.descriptor, writer.spool->log_size) != 0 && errno != EINVAL &&
        !writer.spool->fault)
        writer.spool->fault = errno;
}

struct spool_writer tracegloss_spool_lock(struct spool *spool, int descriptor)
{
    struct spool_writer writer = {spool, descriptor};
    // The calls that a killed holder was writing are still in their ring.
    if (pthread_mutex_lock(&spool->lock) == EOWNERDEAD) {
        tracegloss_spool_trim(writer);
        pthread_mutex_consistent(&spool->lock);
    }
    return writer;
}

void tracegloss_spool_unlock(struct spool_writer writer)
{
    pthread_mutex_unlock(&writer.spool->lock);
}

void tracegloss_spool_write_text(struct spool_writer writer, const char *lines, size_t length)
{
    struct spool *spool = writer.spool;
    for (size_t done = 0; done < length && !spool->fault;) {
        ssize_t written = write(writer.descriptor, lines + done, length - done);
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno != EINTR) {
            spool->fault = errno;
            tracegloss_spool_trim(writer);
        }
    }
    spool->log_size += spool->fault ? 0 : (off_t)length;
}

static void write_calls(struct spool_writer writer, struct thread_history *kept,
                        const struct hook_call *calls, size_t count, struct moment now)
{
    static char text[CALLS_PER_WRITE * LINE_ROOM];
    struct thread_history history = *kept;
    char *end = tracegloss_put_lines(text, calls, count, &history, now, writer.spool->origin);
    tracegloss_spool_write_text(writer, text, (size_t)(end - text));
    *kept = history;
}

void tracegloss_spool_write_call(struct spool_writer writer, struct thread_history *history,
                                 struct hook_call call)
{
    struct moment now = tracegloss_clock_now(writer.spool->has_counter);
    write_calls(writer, history, &call, 1, now);
    history->moment = now;
}

size_t tracegloss_spool_write_ring(struct spool_writer writer, struct ring *ring)
{
    uint64_t first = ring->written, last = ring->stored;
    if (first == last)
        return 0;
    tracegloss_write_images(writer, &ring->images);
    struct moment now = tracegloss_clock_now(writer.spool->has_counter);
    for (uint64_t next = first; next < last; ring->written = next) {
        size_t index = next % RING_CALLS;
        size_t count = MIN(MIN(last - next, RING_CALLS - index), CALLS_PER_WRITE);
        write_calls(writer, &ring->history, &ring->calls[index], count, now);
        next += count;
    }
    ring->history.moment = now;
    return last - first;
}

size_t tracegloss_spool_write_all(struct spool_writer writer)
{
    size_t count = 0;
    for (size_t i = 0; i < MIN(writer.spool->rings_used, SPOOL_RINGS); i++)
        count += tracegloss_spool_write_ring(writer, &writer.spool->rings[i]);
    return count;
}

void tracegloss_spool_set_images(struct spool_writer writer, const struct image_set *images)
{
    pid_t self = getpid();
    for (size_t i = 0; i < writer.spool->rings_used; i++) {
        if (writer.spool->rings[i].process == self)
            writer.spool->rings[i].images = *images;
    }
}

// A child that ended by _exit, exec or a signal has not given its rings back.
static bool is_free(const struct ring *ring, pid_t self)
{
    return ring->process == 0 ||
           (ring->process != self && kill(ring->process, 0) != 0 && errno == ESRCH);
}

struct ring *tracegloss_spool_take_ring(struct spool_writer writer)
{
    struct spool *spool = writer.spool;
    pid_t self = getpid();
    for (size_t i = 0; i < SPOOL_RINGS; i++) {
        struct ring *ring = &spool->rings[i];
        if (is_free(ring, self)) {
            tracegloss_spool_write_ring(writer, ring);
            ring->process = self;
            spool->rings_used = MAX(spool->rings_used, i + 1);
            return ring;
        }
    }
    return NULL;
}
