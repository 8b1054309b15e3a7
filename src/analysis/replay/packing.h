// How the journal's file holds an entry: a tag, then differences from the entry before.
#pragma once

#include "analysis/replay/journal.h"
#include "base/cursor.h"

enum {
    PACKED_ENTRY_ROOM = 40,

    TAG_KIND = 3,
    TAG_HART = 1 << 2, // a step has these if they differ from the last one's
    TAG_TIME = 1 << 3,
    TAG_CYCLE = 1 << 4,
    TAG_MASK = 1 << 5, // not the whole cell
    TAG_VALUE = 1 << 6,
};

// The latest entry of each kind. It is zeroed at the start of a chunk.
struct packing {
    struct journal_entry last[ENTRY_OPERAND];
};

static inline char *pack_number(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at = (char)number;
    return at + 1;
}

// Zigzag coding: the sign goes to the lowest bit, so that a small negative number is short too.
static inline char *pack_difference(char *at, uint64_t *last, uint64_t next)
{
    uint64_t difference = next - *last;
    *last = next;
    return pack_number(at, difference << 1 ^ -(difference >> 63));
}

static inline void unpack_difference(struct cursor *bytes, uint64_t *last)
{
    uint64_t number = cursor_uleb(bytes);
    *last += number >> 1 ^ -(number & 1);
}

static inline char *pack_step(struct packing *packing, char *at, const struct journal_entry *step)
{
    struct journal_entry *last = &packing->last[ENTRY_STEP];
    unsigned tag = (step->hart != last->hart ? TAG_HART : 0) |
                   (step->time != last->time ? TAG_TIME : 0) |
                   (step->cycle != last->cycle ? TAG_CYCLE : 0);
    *at++ = (char)(ENTRY_STEP | tag);
    at = pack_difference(at, &last->pc, step->pc);
    last->hart = step->hart;
    if (tag & TAG_HART)
        at = pack_number(at, step->hart);
    if (tag & TAG_TIME)
        at = pack_difference(at, &last->time, step->time);
    return tag & TAG_CYCLE ? pack_difference(at, &last->cycle, step->cycle) : at;
}

static inline char *pack_effect(struct packing *packing, char *at,
                                const struct journal_entry *effect)
{
    unsigned kind = effect->kind == ENTRY_OPERAND ? ENTRY_REGISTER : effect->kind;
    bool is_partial = effect->mask != WHOLE_CELL;
    *at++ = (char)(kind | (is_partial ? TAG_MASK : 0) | (effect->has_value ? TAG_VALUE : 0));
    at = pack_difference(at, &packing->last[kind].key, effect->key);
    if (is_partial)
        *at++ = (char)effect->mask;
    return effect->has_value ? pack_number(at, effect->value >> 8 * __builtin_ctz(effect->mask))
                             : at;
}

static inline struct journal_entry unpack_entry(struct packing *packing, struct cursor *bytes)
{
    unsigned tag = cursor_u8(bytes);
    struct journal_entry *entry = &packing->last[tag & TAG_KIND];
    entry->kind = tag & TAG_KIND;
    unpack_difference(bytes, &entry->key); // of a step, that is its `pc`
    if (entry->kind == ENTRY_STEP) {
        if (tag & TAG_HART)
            entry->hart = (uint32_t)cursor_uleb(bytes);
        if (tag & TAG_TIME)
            unpack_difference(bytes, &entry->time);
        if (tag & TAG_CYCLE)
            unpack_difference(bytes, &entry->cycle);
        return *entry;
    }
    entry->mask = tag & TAG_MASK ? cursor_u8(bytes) : WHOLE_CELL;
    entry->has_value = tag & TAG_VALUE;
    entry->value = entry->has_value ? cursor_uleb(bytes) << 8 * __builtin_ctz(entry->mask) : 0;
    return *entry;
}
