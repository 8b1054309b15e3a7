#include "base/protobuf.h"

#include "base/escape.h"

void protobuf_close(struct buffer *buffer, size_t start)
{
    size_t length = buffer->length - start, extra = 0;
    for (size_t rest = length >> 7; rest > 0; rest >>= 7)
        extra++;
    if (!buffer_reserve(buffer, PROTOBUF_LONGEST_VARINT) || buffer->failed)
        return;
    if (extra > 0)
        memmove(buffer->bytes + start + extra, buffer->bytes + start, length);
    buffer->length = start - 1;
    protobuf_varint(buffer, length);
    buffer->length += length;
}

void protobuf_string(struct buffer *buffer, unsigned field, const char *string)
{
    size_t start = protobuf_open(buffer, field);
    escape_name(buffer, string, "");
    protobuf_close(buffer, start);
}
