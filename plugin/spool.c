#include "plugin/spool.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <time.h>

enum {
    MESSAGE_HEAD = offsetof(struct spool_message, bytes),
    WAIT_FOR_ROOM = 200000, // nanoseconds
};

_Static_assert((size_t)TGT_MAX_BLOCK_RECORD <= TGT_TRACK_SIZE, "a block fits a message");

// The kernel releases such a mutex when its thread ends or calls exec.
static void create_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static bool try_lock(pthread_mutex_t *mutex)
{
    int result = pthread_mutex_trylock(mutex);
    return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(mutex) == 0);
}

static void lock(struct spool *spool)
{
    if (pthread_mutex_lock(&spool->lock) != EOWNERDEAD)
        return;
    // The last holder may have been killed with its records both in the ring and in its slot.
    if (spool->moving_slot && spool->written != spool->written_before_move)
        tgt_track_empty(&spool->slots[spool->moving_slot - 1].track);
    spool->moving_slot = 0;
    pthread_mutex_consistent(&spool->lock);
}

static void unlock(struct spool *spool)
{
    pthread_mutex_unlock(&spool->lock);
}

void spool_start(struct spool *spool)
{
    spool->size = sizeof *spool;
    create_mutex(&spool->lock);
    create_mutex(&spool->reader);
    pthread_mutex_lock(&spool->reader);
}

void spool_stop(struct spool *spool)
{
    pthread_mutex_unlock(&spool->reader);
}

static void copy_in(struct spool *spool, uint32_t position, const void *bytes, size_t size)
{
    size_t start = position % SPOOL_RING_SIZE, first = MIN(size, SPOOL_RING_SIZE - start);
    memcpy(spool->ring + start, bytes, first);
    memcpy(spool->ring, (const char *)bytes + first, size - first);
}

static void copy_out(const struct spool *spool, uint32_t position, void *room, size_t size)
{
    size_t start = position % SPOOL_RING_SIZE, first = MIN(size, SPOOL_RING_SIZE - start);
    memcpy(room, spool->ring + start, first);
    memcpy((char *)room + first, spool->ring, size - first);
}

static bool wait_for_room(struct spool *spool, size_t size)
{
    while (SPOOL_RING_SIZE - ((uint32_t)spool->written - spool->read) < size) {
        if (spool->is_abandoned || try_lock(&spool->reader)) {
            spool->is_abandoned = true;
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = WAIT_FOR_ROOM}, NULL);
    }
    return true;
}

// With the lock held.
static bool add(struct spool *spool, int32_t source, const void *bytes, size_t size)
{
    if (!wait_for_room(spool, MESSAGE_HEAD + size))
        return false;
    uint64_t written = spool->written, blocks = (written >> 32) + (source == SPOOL_DEFINITION);
    uint32_t position = (uint32_t)written, head[] = {(uint32_t)source, (uint32_t)size};
    copy_in(spool, position, head, MESSAGE_HEAD);
    copy_in(spool, position + MESSAGE_HEAD, bytes, size);
    spool->written = blocks << 32 | (uint32_t)(position + MESSAGE_HEAD + size);
    return true;
}

bool spool_take(struct spool *spool, struct spool_message *message)
{
    uint32_t position = spool->read;
    if (position == (uint32_t)spool->written)
        return false;
    copy_out(spool, position, message, MESSAGE_HEAD);
    // In user mode the guest can write to any of QEMU's memory, and so to this.
    message->length = MIN(message->length, sizeof message->bytes);
    copy_out(spool, position + MESSAGE_HEAD, message->bytes, message->length);
    spool->read = position + MESSAGE_HEAD + message->length;
    return true;
}

static bool move_track(struct spool *spool, struct spool_slot *slot)
{
    spool->written_before_move = spool->written;
    atomic_signal_fence(memory_order_seq_cst);
    spool->moving_slot = (uint32_t)(slot - spool->slots) + 1;
    bool done = add(spool, (int32_t)slot->hart, slot->track.bytes, tgt_track_length(&slot->track));
    tgt_track_empty(&slot->track);
    atomic_signal_fence(memory_order_seq_cst);
    spool->moving_slot = 0;
    return done;
}

bool spool_move_track(struct spool *spool, struct spool_slot *slot)
{
    lock(spool);
    bool done = move_track(spool, slot);
    unlock(spool);
    return done && !spool->is_abandoned;
}

uint32_t spool_define_block(struct spool *spool, const struct tgt_block *block)
{
    uint8_t record[TGT_MAX_BLOCK_RECORD];
    size_t size = (size_t)(tgt_put_block(record, block) - record);
    lock(spool);
    uint32_t number = add(spool, SPOOL_DEFINITION, record, size) ? spool->written >> 32 : 0;
    unlock(spool);
    return number;
}

bool spool_add_mapping(struct spool *spool, const struct spool_mapping *mapping)
{
    lock(spool);
    bool done = add(spool, SPOOL_MAPPING, mapping,
                    offsetof(struct spool_mapping, path) + strlen(mapping->path) + 1);
    unlock(spool);
    return done;
}

bool spool_add_open_block(struct spool *spool, struct spool_slot *slot, uint32_t started,
                          uint64_t last_pc)
{
    struct spool_open_block block = {slot->hart, started, last_pc};
    lock(spool);
    tgt_track_add(&slot->track, TGT_SELECT, slot->hart); // only to carry the hits
    slot->count = 0;
    bool done = move_track(spool, slot) && add(spool, SPOOL_OPEN_BLOCK, &block, sizeof block);
    unlock(spool);
    return done;
}

bool spool_add_log(struct spool *spool, const char *lines, size_t length)
{
    lock(spool);
    bool done = add(spool, SPOOL_LOG, lines, length);
    unlock(spool);
    return done;
}

uint32_t spool_started(const struct spool *spool, const struct spool_slot *slot)
{
    bool is_shared = spool->shared_slot == slot - spool->slots + 1;
    return (uint32_t)MIN(1 + (is_shared ? spool->shared_further : slot->further), slot->count);
}

uint32_t spool_next_process(struct spool *spool)
{
    lock(spool);
    uint32_t number = spool->processes++;
    unlock(spool);
    return number;
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}

// Ends the records of a hart whose thread is gone.
static void close_slot(struct spool *spool, struct spool_slot *slot, int signal)
{
    struct tgt_track *track = &slot->track;
    uint32_t started = spool_started(spool, slot);
    bool has_faulted = is_fault(signal) && !slot->is_between_blocks;
    if (started < slot->count)
        tgt_track_add(track, has_faulted ? TGT_FAULT : TGT_CUT, started);
    if (signal) {
        const char *name = strsignal(signal);
        unsigned flags = TGT_TRAP_IS_SIGNAL | TGT_TRAP_HAS_CAUSE;
        tgt_track_add_trap(
            track, &(struct tgt_trap){.flags = flags | (has_faulted ? 0 : TGT_TRAP_IS_INTERRUPT),
                                      .cause = (uint64_t)signal,
                                      .name = name,
                                      .name_length = strlen(name)});
    }
    tgt_track_add_end(track, (slot->is_in_exec ? TGT_HART_CALLED_EXEC : 0) |
                                 (has_faulted && slot->count == 0 ? TGT_HART_END_IS_GUESSED : 0));
    spool->execs += slot->is_in_exec;
    move_track(spool, slot);
    slot->is_used = false;
}

void spool_salvage(struct spool *spool, struct spool_slot *slot, int signal)
{
    lock(spool);
    if (try_lock(&slot->owner)) {
        if (slot->is_used &&
            tgt_track_length(&slot->track) <= TGT_TRACK_SIZE - TGT_TRACK_MARGIN / 2)
            close_slot(spool, slot, signal);
        pthread_mutex_unlock(&slot->owner);
    }
    unlock(spool);
}

static struct spool_slot *find_free_slot(struct spool *spool)
{
    for (struct spool_slot *slot = spool->slots; slot < spool->slots + TGT_MAX_LIVE_HARTS; slot++) {
        if (slot == spool->slots + spool->slot_count) {
            create_mutex(&slot->owner);
            spool->slot_count++;
        }
        if (try_lock(&slot->owner))
            return slot;
    }
    return NULL;
}

struct spool_slot *spool_claim(struct spool *spool, int hart, uint32_t process)
{
    lock(spool);
    struct spool_slot *slot = find_free_slot(spool);
    if (slot) {
        if (slot->is_used)
            close_slot(spool, slot, 0);
        slot->hart = hart < 0 ? spool->harts++ : (uint32_t)hart;
        slot->process = process;
        slot->is_in_exec = slot->is_between_blocks = false;
        slot->further = slot->count = 0;
        slot->is_used = true;
    }
    unlock(spool);
    return slot;
}
