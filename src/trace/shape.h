// The look of a line's start, whatever its numbers are: "core   0: 0x8000" is like "core   1:
// 0x1a2c".
#pragma once

#include "base/lines.h"

enum {
    SHAPE_LENGTH = 16
};

// After the indentation. Each hex digit is '0', and the bytes past the line's end are LF.
struct shape {
    char bytes[SHAPE_LENGTH];
};

// `line` must be padded as a block is, and start with no blank.
static inline struct shape shape_at(struct text line)
{
    const byte_vector positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    byte_vector bytes = vector_load(line.start);
    byte_vector digits = (byte_vector)((byte_vector)((bytes | 0x20) - 'a') < 6) |
                         (byte_vector)((byte_vector)(bytes - '0') < 10);
    uint8_t length = line.length < SHAPE_LENGTH ? (uint8_t)line.length : SHAPE_LENGTH;
    byte_vector inside = (byte_vector)(positions < length);
    bytes = (((bytes & ~digits) | (digits & '0')) & inside) | (~inside & '\n');
    struct shape shape;
    memcpy(shape.bytes, &bytes, sizeof bytes);
    return shape;
}

static inline struct shape shape_of(struct text line)
{
    return shape_at(text_trim(line));
}

static inline bool shape_equals(const struct shape *a, const struct shape *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

// The longest start that `shape` shares with one of the models.
static inline size_t shape_likeness(const struct shape *shape, const struct shape *models,
                                    size_t count)
{
    size_t best = 0;
    for (size_t i = 0; i < count; i++) {
        size_t shared = 0;
        while (shared < SHAPE_LENGTH && shape->bytes[shared] == models[i].bytes[shared])
            shared++;
        best = shared > best ? shared : best;
    }
    return best;
}
