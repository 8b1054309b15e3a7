#include "base/buffer.h"

#include "base/array.h"
#include "base/digits.h"
#include "base/terminal_escape.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    // One byte more, for the NUL of buffer_string and vsnprintf.
    if (extra == SIZE_MAX ||
        !array_grow(&buffer->bytes, &buffer->capacity, buffer->length, extra + 1, 1))
        buffer->failed = true;
    return !buffer->failed;
}

void buffer_add_terminal_escaped(struct buffer *buffer, struct text text)
{
    char *room = buffer_reserve(buffer, TERMINAL_ESCAPE_GROWTH * text.length);
    if (room)
        buffer->length += terminal_escape(room, text);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    char *room = buffer_reserve(buffer, DIGITS_ROOM);
    if (room)
        buffer->length += (size_t)(digits_put_decimal(room, value) - room);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
    char *room = buffer_reserve(buffer, DIGITS_ROOM);
    if (room)
        buffer->length += (size_t)(digits_put_hex(room, value) - room);
}

void buffer_add_address(struct buffer *buffer, uint64_t value)
{
    buffer_add(buffer, "0x");
    buffer_add_hex(buffer, value);
}

void buffer_add_percent(struct buffer *buffer, uint64_t part, uint64_t whole)
{
    buffer_printf(buffer, "%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0);
}

void buffer_align_right(struct buffer *buffer, size_t start, size_t width)
{
    size_t used = buffer->length - start;
    if (used >= width || !buffer_reserve(buffer, width - used))
        return;
    memmove(buffer->bytes + start + width - used, buffer->bytes + start, used);
    memset(buffer->bytes + start, ' ', width - used);
    buffer->length = start + width;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = 0; buffer_reserve(buffer, needed);) {
        size_t room = buffer->capacity - buffer->length;
        va_list arguments;
        va_start(arguments, format);
        int written = vsnprintf(buffer->bytes + buffer->length, room, format, arguments);
        va_end(arguments);
        if (written < 0) {
            buffer->failed = true;
            return;
        }
        needed = (size_t)written;
        if (needed < room) {
            buffer->length += needed;
            return;
        }
    }
}

void buffer_style(struct buffer *buffer, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[m",        [STYLE_HEADING] = "\033[1m", [STYLE_FAINT] = "\033[2m",
        [STYLE_FUNCTION] = "\033[1;33m", [STYLE_PLACE] = "\033[36m",  [STYLE_SOURCE] = "\033[32m",
        [STYLE_ALERT] = "\033[31m",
    };
    if (buffer->color)
        buffer_add(buffer, sequences[style]);
}

void buffer_add_styled(struct buffer *buffer, enum style style, struct text text)
{
    buffer_style(buffer, style);
    buffer_add_untrusted(buffer, text);
    buffer_style(buffer, STYLE_PLAIN);
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 0);
    if (!end || buffer->failed)
        return NULL;
    *end = '\0';
    return buffer->bytes;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = buffer_like(buffer);
}
