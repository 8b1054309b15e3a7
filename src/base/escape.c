#include "base/escape.h"

#include "base/quote.h"

static bool is_ascii_control(char c)
{
    return (uint8_t)c < ' ' || c == 0x7f;
}

static void add_escaped_byte(struct buffer *buffer, char c)
{
    buffer_add(buffer, (uint8_t)c < 0x10 ? "\\x0" : "\\x");
    buffer_add_hex(buffer, (uint8_t)c);
}

// The length of the first character, or 0 if XML or a terminal would not accept it.
static size_t printable_length(struct text text)
{
    size_t length = utf8_character_length(text);
    bool is_printable = length > 0 && !utf8_is_control(text) &&
                        !text_starts_with(text, "\xef\xbf\xbe") &&
                        !text_starts_with(text, "\xef\xbf\xbf");
    return is_printable ? length : 0;
}

static void add_escaped(struct buffer *buffer, const char *name, const char *reserved,
                        void (*add_reserved)(struct buffer *buffer, char c))
{
    for (struct text rest = text_of(name); rest.length > 0;) {
        size_t length = printable_length(rest);
        if (length == 0)
            add_escaped_byte(buffer, rest.start[0]);
        else if (strchr(reserved, rest.start[0]))
            add_reserved(buffer, rest.start[0]);
        else
            buffer_add_bytes(buffer, rest.start, length);
        rest = text_after(rest, length ? length : 1);
    }
}

void escape_name(struct buffer *buffer, const char *name, const char *reserved)
{
    add_escaped(buffer, name, reserved, add_escaped_byte);
}

void escape_path(struct buffer *buffer, const char *path)
{
    if (buffer->terminal) {
        escape_name(buffer, path, "");
        return;
    }
    for (; *path; path++) {
        if (is_ascii_control(*path))
            add_escaped_byte(buffer, *path);
        else
            buffer_add_char(buffer, *path);
    }
}

static void add_entity(struct buffer *buffer, char c)
{
    buffer_add(buffer, c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : "&quot;");
}

void escape_xml(struct buffer *buffer, const char *name)
{
    add_escaped(buffer, name, "<>&\"", add_entity);
}
