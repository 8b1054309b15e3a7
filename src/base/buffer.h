// Bytes being put together for output.
//
// When memory runs out the buffer sets `failed` and drops what is added, so only the code that
// writes the buffer out has to check.
#pragma once

#include "base/error.h"
#include "base/text.h"

// A zeroed buffer is empty and plain.
struct buffer {
    char *bytes;
    size_t length, capacity;
    bool failed;
    bool terminal; // bound for a terminal: buffer_add_untrusted escapes control characters
    bool color;    // buffer_style has an effect
};

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_FUNCTION,
    STYLE_PLACE,
    STYLE_SOURCE,
    STYLE_ALERT,
};

// The slow half of buffer_reserve.
bool buffer_grow(struct buffer *buffer, size_t extra);

// Room for `extra` bytes, which the caller fills and adds to `length`. NULL on failure.
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->length <= extra && !buffer_grow(buffer, extra))
        return NULL;
    return buffer->bytes + buffer->length;
}

static inline void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    char *room = buffer_reserve(buffer, size);
    if (room && size > 0) {
        memcpy(room, bytes, size);
        buffer->length += size;
    }
}

static inline void buffer_add_text(struct buffer *buffer, struct text text)
{
    buffer_add_bytes(buffer, text.start, text.length);
}

static inline void buffer_add(struct buffer *buffer, const char *string)
{
    buffer_add_text(buffer, text_of(string));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_add_bytes(buffer, &c, 1);
}

static inline void buffer_add_repeated(struct buffer *buffer, char c, size_t count)
{
    char *room = buffer_reserve(buffer, count);
    if (room) {
        memset(room, c, count);
        buffer->length += count;
    }
}

// The slow half of buffer_add_untrusted.
void buffer_add_terminal_escaped(struct buffer *buffer, struct text text);

// Text from a trace, an ELF file or a source file, for people to read. On a terminal, control
// characters other than tab are shown as \xNN.
static inline void buffer_add_untrusted(struct buffer *buffer, struct text text)
{
    if (buffer->terminal)
        buffer_add_terminal_escaped(buffer, text);
    else
        buffer_add_text(buffer, text);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value);
// Lower case, with no padding: "1f", and for an address "0x1f".
void buffer_add_hex(struct buffer *buffer, uint64_t value);
void buffer_add_address(struct buffer *buffer, uint64_t value);
// "38.6%"; "0.0%" if the whole is 0.
void buffer_add_percent(struct buffer *buffer, uint64_t part, uint64_t whole);
// Pads with blanks on the left, so that what was added since length was `start` is `width` wide.
void buffer_align_right(struct buffer *buffer, size_t start, size_t width);
// Too slow for once per event.
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

// Colours what follows, up to STYLE_PLAIN.
void buffer_style(struct buffer *buffer, enum style style);
// buffer_add_untrusted in a style.
void buffer_add_styled(struct buffer *buffer, enum style style, struct text text);

// An empty buffer with the `terminal` and `color` of `model`.
static inline struct buffer buffer_like(const struct buffer *model)
{
    return (struct buffer){.terminal = model->terminal, .color = model->color};
}

// The contents, valid until the next change.
static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->bytes ? buffer->bytes : "", buffer->length};
}

// The same with a NUL after them; NULL if the buffer has failed.
const char *buffer_string(struct buffer *buffer);

void buffer_free(struct buffer *buffer);
