// Turns what one hart does into records of the .tgt format. It is all inline, since the plugin
// calls it for every block.
#pragma once

#include "formats/tgt/records.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    TGT_TRACK_SIZE = 16 << 10,
    TGT_TRACK_MARGIN = 512, // kept free, for a few records of any kind
    TGT_MAX_CAUSE = 96,     // bytes of words
    TGT_HIT_BITS = 12,
    TGT_MAX_BLOCK_RECORD = 32 + TGT_MAX_INSTRUCTIONS * (1 + TGT_MAX_INSTRUCTION_SIZE),
};

_Static_assert(TGT_MAX_HITS == (1 << TGT_HIT_BITS) - 1, "the hits fill the low bits of `fill`");

// Records that are not yet in the file.
struct tgt_track {
    // Their length, above the number of predicted blocks that have run since. It is one word so
    // that it is right at whatever instruction its writer is killed.
    _Atomic uint32_t fill;
    uint8_t bytes[TGT_TRACK_SIZE];
};

// In a zeroed encoder every prediction fails, which lets a caller start it on the slow path.
struct tgt_encoder {
    uint32_t expected, latest; // blocks
    struct tgt_track *track;
    struct tgt_successors *successors;
    struct tgt_last_access *accesses;
};

struct tgt_block {
    uint64_t pc;
    bool is_thumb;
    uint8_t kept;         // of each instruction, at most so many bytes are in `bytes`
    uint16_t count;       // of instructions
    const uint8_t *sizes; // of each
    const uint8_t *bytes;
};

struct tgt_access {
    uint32_t instruction; // its index in the latest block
    uint8_t size_log;
    bool is_store, has_value;
    uint64_t address, value;
};

struct tgt_trap {
    unsigned flags;
    uint64_t pc, cause, address;
    const char *name;
    size_t name_length;
    uint32_t status;
};

static inline uint8_t *tgt_put(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline uint8_t *tgt_put_difference(uint8_t *at, uint64_t *last, uint64_t now)
{
    uint64_t difference = now - *last;
    *last = now;
    return tgt_put(at, difference << 1 ^ -(difference >> 63));
}

static inline uint8_t *tgt_put_bytes(uint8_t *at, const void *bytes, size_t size)
{
    at = tgt_put(at, size);
    if (size > 0)
        memcpy(at, bytes, size);
    return at + size;
}

// Begins a record that stands outside every track.
static inline uint8_t *tgt_put_code(uint8_t *at, enum tgt_code code)
{
    return tgt_put(tgt_put(at, 1), code);
}

// `record` has room for TGT_MAX_BLOCK_RECORD bytes. Returns its end.
static inline uint8_t *tgt_put_block(uint8_t *record, const struct tgt_block *block)
{
    uint8_t fields[32], *end = tgt_put(fields, block->pc);
    end = tgt_put(end, block->is_thumb ? TGT_BLOCK_IS_THUMB : 0);
    end = tgt_put(tgt_put(end, block->kept), block->count);
    size_t length = (size_t)(end - fields), byte_count = 0;
    for (size_t i = 0; i < block->count; i++)
        byte_count += block->sizes[i] < block->kept ? block->sizes[i] : block->kept;
    record = tgt_put(tgt_put_code(record, TGT_BLOCK), length + block->count + byte_count);
    record = mempcpy(mempcpy(record, fields, length), block->sizes, block->count);
    return mempcpy(record, block->bytes, byte_count);
}

static inline uint32_t tgt_track_fill(const struct tgt_track *track)
{
    return atomic_load_explicit(&track->fill, memory_order_relaxed);
}

static inline size_t tgt_track_length(const struct tgt_track *track)
{
    return tgt_track_fill(track) >> TGT_HIT_BITS;
}

// Ask this after each record, and then take the bytes away.
static inline bool tgt_track_is_full(const struct tgt_track *track)
{
    return tgt_track_length(track) > TGT_TRACK_SIZE - TGT_TRACK_MARGIN;
}

// Drops the records. The hits stay, for the next one.
static inline void tgt_track_empty(struct tgt_track *track)
{
    atomic_store_explicit(&track->fill, tgt_track_fill(track) & TGT_MAX_HITS, memory_order_release);
}

static inline uint8_t *tgt_track_put_hits(struct tgt_track *track, bool has_code)
{
    uint32_t fill = tgt_track_fill(track);
    return tgt_put(track->bytes + (fill >> TGT_HIT_BITS), (fill & TGT_MAX_HITS) << 1 | has_code);
}

static inline uint8_t *tgt_track_begin(struct tgt_track *track, uint64_t code)
{
    return tgt_put(tgt_track_put_hits(track, true), code);
}

static inline void tgt_track_commit(struct tgt_track *track, const uint8_t *end)
{
    atomic_store_explicit(&track->fill, (uint32_t)(end - track->bytes) << TGT_HIT_BITS,
                          memory_order_release);
}

// A record with one number.
static inline void tgt_track_add(struct tgt_track *track, enum tgt_code code, uint64_t number)
{
    tgt_track_commit(track, tgt_put(tgt_track_begin(track, code), number));
}

static inline void tgt_track_add_done(struct tgt_track *track)
{
    tgt_track_commit(track, tgt_track_begin(track, TGT_DONE));
}

static inline void tgt_track_add_sized(struct tgt_track *track, enum tgt_code code,
                                       const uint8_t *fields, const uint8_t *end)
{
    tgt_track_commit(track,
                     tgt_put_bytes(tgt_track_begin(track, code), fields, (size_t)(end - fields)));
}

static inline void tgt_track_add_start(struct tgt_track *track, uint32_t process, uint32_t parent)
{
    uint8_t fields[16];
    tgt_track_add_sized(track, TGT_HART_START, fields, tgt_put(tgt_put(fields, process), parent));
}

static inline void tgt_track_add_end(struct tgt_track *track, unsigned flags)
{
    uint8_t fields[8];
    tgt_track_add_sized(track, TGT_HART_END, fields, tgt_put(fields, flags));
}

static inline uint8_t *tgt_put_cause(uint8_t *at, const char *words, size_t length)
{
    return tgt_put_bytes(at, words, length < TGT_MAX_CAUSE ? length : TGT_MAX_CAUSE);
}

static inline void tgt_track_add_reset(struct tgt_track *track, unsigned flags, const char *cause,
                                       size_t length)
{
    uint8_t fields[8 + TGT_MAX_CAUSE];
    tgt_track_add_sized(track, TGT_RESET, fields,
                        tgt_put_cause(tgt_put(fields, flags), cause, length));
}

static inline void tgt_track_add_trap(struct tgt_track *track, const struct tgt_trap *trap)
{
    uint8_t fields[48 + TGT_MAX_CAUSE], *end = tgt_put(fields, trap->flags);
    end = tgt_put(tgt_put(tgt_put(end, trap->pc), trap->cause), trap->address);
    end = tgt_put_cause(end, trap->name, trap->name_length);
    if (trap->flags & TGT_TRAP_HAS_STATUS)
        end = tgt_put(end, trap->status);
    tgt_track_add_sized(track, TGT_TRAP, fields, end);
}

// False when memory runs out.
static inline bool tgt_encoder_start(struct tgt_encoder *encoder, struct tgt_track *track)
{
    *encoder = (struct tgt_encoder){
        .track = track,
        .successors = calloc(TGT_SUCCESSOR_SLOTS, sizeof *encoder->successors),
        .accesses = calloc(TGT_ACCESS_SLOTS, sizeof *encoder->accesses),
    };
    return encoder->successors && encoder->accesses;
}

static inline void tgt_encoder_free(struct tgt_encoder *encoder)
{
    free(encoder->successors);
    free(encoder->accesses);
    *encoder = (struct tgt_encoder){0};
}

static inline void tgt_encoder_advance(struct tgt_encoder *encoder, uint32_t block)
{
    encoder->latest = block;
    encoder->expected = encoder->successors[tgt_successor_slot(block)].likely;
}

// Enters the block if it was predicted. If not, call tgt_encode_miss.
static inline bool tgt_encode_hit(struct tgt_encoder *encoder, uint32_t block)
{
    if (__builtin_expect(encoder->expected != block, false))
        return false;
    uint32_t fill = tgt_track_fill(encoder->track) + 1;
    if (__builtin_expect((fill & TGT_MAX_HITS) == 0, false))
        return false;
    atomic_store_explicit(&encoder->track->fill, fill, memory_order_relaxed);
    tgt_encoder_advance(encoder, block);
    return true;
}

static inline void tgt_encode_miss(struct tgt_encoder *encoder, uint32_t block)
{
    struct tgt_track *track = encoder->track;
    struct tgt_successors *successors = &encoder->successors[tgt_successor_slot(encoder->latest)];
    bool is_other = successors->other == block;
    *successors = (struct tgt_successors){block, successors->likely};
    tgt_encoder_advance(encoder, block);
    tgt_track_commit(track, is_other ? tgt_track_put_hits(track, false)
                                     : tgt_track_begin(track, (uint64_t)TGT_LAST_CODE + block));
}

static inline void tgt_encode_access(struct tgt_encoder *encoder, const struct tgt_access *access)
{
    struct tgt_last_access *last =
        &encoder->accesses[tgt_access_slot(encoder->latest, access->instruction)];
    uint8_t *at = tgt_track_begin(encoder->track, access->is_store ? TGT_STORE : TGT_LOAD);
    at = tgt_put(at, access->instruction);
    at = tgt_put(at, access->size_log | (access->has_value ? TGT_ACCESS_HAS_VALUE : 0));
    at = tgt_put_difference(at, &last->address, access->address);
    if (access->has_value)
        at = tgt_put_difference(at, &last->value, access->value);
    tgt_track_commit(encoder->track, at);
}
