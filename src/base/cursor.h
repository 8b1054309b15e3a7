// The bounds-checked cursor for binary data.
//
// A read past the end gives 0, sets `failed` and moves to the end, so that loops stop by
// themselves and one check after a whole record is enough.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool big_endian)
{
    const uint8_t *start = bytes ? bytes : (const uint8_t *)"";
    return (struct cursor){start, start + size, big_endian, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

// Passes over `size` bytes and returns them, or NULL.
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

// Passes over `size` bytes and returns a cursor for them alone.
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0, cursor->big_endian);
    part.failed = cursor->failed;
    return part;
}

// An integer of 1 to 8 bytes.
static inline uint64_t cursor_unsigned(struct cursor *cursor, unsigned size)
{
    if (size == 0 || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return 0;
    }
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return cursor->big_endian ? be64toh(value) >> (64 - 8 * size) : le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    if (cursor->at < cursor->end)
        return *cursor->at++;
    cursor_fail(cursor);
    return 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

// DWARF's unsigned LEB128, which is protobuf's varint. Bits beyond the 64th are dropped.
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (uint64_t shift = 0; cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    uint64_t value = cursor_uleb(cursor);
    size_t bits = 7 * (size_t)(cursor->at - start);
    if (!cursor->failed && bits < 64 && (cursor->at[-1] & 0x40))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

// A string that ends in NUL; "" on failure.
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    const uint8_t *terminator = memchr(start, 0, cursor_left(cursor));
    if (!terminator) {
        cursor_fail(cursor);
        return "";
    }
    cursor->at = terminator + 1;
    return (const char *)start;
}
