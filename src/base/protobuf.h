// Writes Protocol Buffers' wire format.
#pragma once

#include "base/buffer.h"

enum {
    PROTOBUF_LONGEST_VARINT = 10,
    PROTOBUF_DELIMITED = 2, // the wire type; that of a number is 0
};

static inline void protobuf_varint(struct buffer *buffer, uint64_t value)
{
    char *room = buffer_reserve(buffer, PROTOBUF_LONGEST_VARINT);
    if (!room)
        return;
    for (; value >= 0x80; value >>= 7)
        *room++ = (char)(value | 0x80);
    *room++ = (char)value;
    buffer->length = (size_t)(room - buffer->bytes);
}

static inline void protobuf_number(struct buffer *buffer, unsigned field, uint64_t value)
{
    protobuf_varint(buffer, field << 3);
    protobuf_varint(buffer, value);
}

// Begins a message, a string or a packed list. The result is for protobuf_close.
static inline size_t protobuf_open(struct buffer *buffer, unsigned field)
{
    protobuf_varint(buffer, field << 3 | PROTOBUF_DELIMITED);
    buffer_add_char(buffer, 0); // room for most lengths
    return buffer->length;
}

void protobuf_close(struct buffer *buffer, size_t start);

// Users' text, made valid UTF-8.
void protobuf_string(struct buffer *buffer, unsigned field, const char *string);
