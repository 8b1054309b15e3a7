// The memory that the plugin shares with `tracegloss run`.
//
// Each hart gathers records in a slot of its own, and moves them to the one ring, which `run`
// empties. The plugin thus needs no descriptor and no notice of the end: whatever a thread leaves
// in its slot, by a crash, an exec or a kill, is still there to be salvaged.
#pragma once

#include "formats/tgt/encoder.h"

#include <limits.h>
#include <pthread.h>

// The plugin's arguments: the id of a System V segment, or a request to exit at once.
#define SPOOL_ARGUMENT "spool="
#define PROBE_ARGUMENT "probe=on"

enum {
    PROBE_STATUS = 86,
    SPOOL_RING_SIZE = 2 << 20,
    SPOOL_MAX_WATCHES = 256,
    SPOOL_LOG_SIZE = 128 << 10,
};

// A message in the ring is from the hart of that number, or one of these.
enum {
    SPOOL_DEFINITION = -1, // a block record
    SPOOL_MAPPING = -2,
    SPOOL_OPEN_BLOCK = -3,
    SPOOL_LOG = -4, // what QEMU has logged since those blocks were entered
};

// A hart's latest block, when it is left to `run` to record how that ended.
struct spool_open_block {
    uint32_t hart, started; // instructions
    uint64_t last_pc;       // of those
};

#define SPOOL_UNKNOWN_PC UINT64_MAX

// A file in which code is about to run.
struct spool_mapping {
    uint32_t process;
    uint64_t pc, file_offset; // of one instruction
    char path[PATH_MAX];
};

struct spool_message {
    int32_t source;
    uint32_t length;
    union {
        char bytes[TGT_TRACK_SIZE];
        struct spool_mapping mapping;
        struct spool_open_block open_block;
    };
};

struct spool_slot {
    _Alignas(64) pthread_mutex_t owner; // held by the hart's thread until that is gone
    bool is_used;
    bool is_in_exec;
    bool is_between_blocks; // in a system call
    uint32_t hart, process;

    // The latest block. `count` is 0 while it is not known how far that has run.
    uint32_t count;
    uint64_t further; // instructions that were started after the first
    struct tgt_track track;
};

struct spool_settings {
    bool records_accesses;
    bool is_precise; // instructions are counted from the start, also in user mode
    bool is_serial;  // one host thread runs all CPUs
    bool starts_in_thumb;
    uint64_t max_instructions; // or 0
    int log_descriptor;        // of the file that QEMU logs traps to, or 0
    uint32_t watch_count;
    struct {
        uint64_t pc;
        bool is_restore;
    } watches[SPOOL_MAX_WATCHES]; // see formats/tgt/switches.h
};

struct spool {
    uint64_t size; // of this struct, to catch a plugin of another release
    struct spool_settings settings;
    pthread_mutex_t reader; // held by `run` while it lives
    _Atomic bool is_abandoned, has_reached_limit, plugin_has_failed;

    pthread_mutex_t lock; // for adding to the ring, and for what follows
    uint32_t processes, harts, slot_count, execs;
    uint32_t moving_slot; // plus one, while its records are copied to the ring
    uint64_t written_before_move;
    // The bytes ever added, modulo 2^32, and above them the number of blocks defined.
    _Atomic uint64_t written;
    _Atomic uint32_t read;

    // QEMU before 9.0 counts inline at one address. This stands in for one slot's `further`.
    uint64_t shared_further;
    uint32_t shared_slot;          // plus one
    uint32_t log_offset;           // of what has not been handed over
    _Atomic uint64_t instructions; // counted only for `max_instructions`

    char ring[SPOOL_RING_SIZE];
    struct spool_slot slots[TGT_MAX_LIVE_HARTS];
};

// For the plugin. Those that add wait for room, and return false or 0 if `run` will make none.

// A slot for the calling thread, or NULL. A negative `hart` takes the next number.
struct spool_slot *spool_claim(struct spool *spool, int hart, uint32_t process);
bool spool_move_track(struct spool *spool, struct spool_slot *slot);
// Returns the block's number.
uint32_t spool_define_block(struct spool *spool, const struct tgt_block *block);
bool spool_add_mapping(struct spool *spool, const struct spool_mapping *mapping);
// Moves the slot's records too, without closing its block.
bool spool_add_open_block(struct spool *spool, struct spool_slot *slot, uint32_t started,
                          uint64_t last_pc);
bool spool_add_log(struct spool *spool, const char *lines, size_t length);
uint32_t spool_next_process(struct spool *spool);

// For `run`.

// Prepares zeroed memory.
void spool_start(struct spool *spool);
// Before the memory is detached.
void spool_stop(struct spool *spool);

// False if the ring is empty.
bool spool_take(struct spool *spool, struct spool_message *message);

// How many instructions of the slot's latest block were started.
uint32_t spool_started(const struct spool *spool, const struct spool_slot *slot);

// Moves what is left in a slot to the ring, which must be empty, unless its thread still runs.
// `signal` is the one that killed the hart, or 0.
void spool_salvage(struct spool *spool, struct spool_slot *slot, int signal);
