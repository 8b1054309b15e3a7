// The forms are those of ECMA-48.
#include "trace/escapes.h"

#define ESCAPE '\033'

static size_t skip_between(struct text text, size_t at, char low, char high)
{
    while (at < text.length && text.start[at] >= low && text.start[at] <= high)
        at++;
    return at;
}

// A title, a link or Buildkite's time stamp, which ends in BEL or in ESC and a backslash.
static size_t string_length(struct text text)
{
    for (size_t at = 2; at < text.length; at++) {
        if (text.start[at] == '\a')
            return at + 1;
        if (text.start[at] == ESCAPE)
            return text_starts_with(text_after(text, at + 1), "\\") ? at + 2 : 0;
    }
    return 0;
}

size_t escape_length(struct text text)
{
    if (text.length < 3 || text.start[0] != ESCAPE)
        return 0;
    if (text.start[1] == ']' || text.start[1] == '_')
        return string_length(text);
    // A choice of character set, which `tput sgr0` prints.
    if (text.start[1] == '(' || text.start[1] == ')')
        return text.start[2] == 'B' ? 3 : 0;
    if (text.start[1] != '[')
        return 0;
    size_t last = skip_between(text, 2, '0', '?');
    // Only what programs use to colour, erase and move, lest a stray ESC take part of a record.
    static const char endings[] = "mKJHABCDGhlsu";
    return last < text.length && memchr(endings, text.start[last], sizeof endings - 1) ? last + 1
                                                                                       : 0;
}

char *escapes_strip(char *copy, struct text line)
{
    for (const char *escape; (escape = memchr(line.start, ESCAPE, line.length));) {
        struct text rest = text_between(escape, text_end(line));
        size_t length = escape_length(rest);
        copy = mempcpy(copy, line.start, (size_t)(escape - line.start) + (length == 0));
        line = text_after(rest, length ? length : 1);
    }
    return mempcpy(copy, line.start, line.length);
}

size_t escapes_original_offset(struct text line, size_t offset)
{
    size_t at = 0;
    while (at < line.length) {
        size_t length = escape_length(text_after(line, at));
        if (length == 0 && offset-- == 0)
            break;
        at += length ? length : 1;
    }
    return at;
}
