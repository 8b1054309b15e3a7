// Calls that wait to be written to the log.
//
// Each thread stores its calls in a ring of its own, without a lock. The rings lie in memory that
// forked children share, and whoever holds the spool's lock may write any of them out. A thread
// does so when its ring is full. 'tracegloss record' does so all the time, on another processor,
// and once more after the program's end, so that nothing is lost however that came.
#pragma once

#include "image_table.h"
#include "lines.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

enum {
    RING_CALLS = 1 << 15,
    SPOOL_RINGS = 512, // further threads write each line at once
    CACHE_LINE = 64,
};

struct ring {
    _Alignas(CACHE_LINE) _Atomic uint64_t stored; // counts calls; only the owner changes it
    _Alignas(CACHE_LINE) _Atomic uint64_t written;
    pid_t process; // 0 in a free ring
    struct thread_history history;
    struct image_set images; // of that process
    _Alignas(CACHE_LINE) struct hook_call calls[RING_CALLS];
};

struct spool {
    pthread_mutex_t lock;
    atomic_bool is_taken; // by a program; the others that 'tracegloss record' starts need their own
    bool has_counter;
    uint64_t origin; // time 0, in the system's nanoseconds
    off_t log_size;
    int fault; // the errno that ended all writing, or 0
    size_t rings_used;
    struct image_table images;
    struct ring rings[SPOOL_RINGS];
};

// For zeroed, shared memory and an empty log.
void tracegloss_spool_start(struct spool *spool);

// The lock, with the descriptor through which its holder writes. All below need it.
struct spool_writer {
    struct spool *spool;
    int descriptor;
};

struct spool_writer tracegloss_spool_lock(struct spool *spool, int descriptor);
void tracegloss_spool_unlock(struct spool_writer writer);

void tracegloss_spool_write_text(struct spool_writer writer, const char *lines, size_t length);
void tracegloss_spool_write_call(struct spool_writer writer, struct thread_history *history,
                                 struct hook_call call);

// Cuts off what a file has beyond its whole lines: part of a write, or reserved space.
void tracegloss_spool_trim(struct spool_writer writer);

// Each returns the number of calls.
size_t tracegloss_spool_write_ring(struct spool_writer writer, struct ring *ring);
size_t tracegloss_spool_write_all(struct spool_writer writer);

// For the rings of this process.
void tracegloss_spool_set_images(struct spool_writer writer, const struct image_set *images);

// An empty ring for a thread of this process, or NULL if all are in use.
struct ring *tracegloss_spool_take_ring(struct spool_writer writer);
