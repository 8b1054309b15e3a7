#include "base/text.h"

#include <strings.h>

const uint8_t hex_digit_plus_one[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

bool text_take_word(struct text *text, struct text *word)
{
    struct text rest = *text;
    text_take_blanks(&rest);
    size_t length = 0;
    while (length < rest.length && !is_blank(rest.start[length]))
        length++;
    if (length == 0)
        return false;
    *word = (struct text){rest.start, length};
    *text = text_after(rest, length);
    return true;
}

bool text_take_until(struct text *text, char separator, struct text *piece)
{
    if (text->length == 0)
        return false;
    const char *found = memchr(text->start, separator, text->length);
    *piece = found ? text_between(text->start, found) : *text;
    *text = text_after(*text, piece->length + (found != NULL));
    return true;
}

bool text_take_line(struct text *text, struct text *line)
{
    if (!text_take_until(text, '\n', line))
        return false;
    while (text_ends_with(*line, "\r"))
        line->length--;
    return true;
}

static bool is_white_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct text text_trim(struct text text)
{
    while (text.length > 0 && is_white_space(text.start[0]))
        text = text_after(text, 1);
    while (text.length > 0 && is_white_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

bool text_is_ignoring_case(struct text text, const char *string)
{
    return text.length == strlen(string) && strncasecmp(text.start, string, text.length) == 0;
}

static uint64_t mix_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0xff51afd7ed558ccd;
    return hash ^ hash >> 29;
}

uint64_t text_hash(struct text text)
{
    uint64_t hash = text.length, word;
    for (; text.length >= sizeof word; text = text_after(text, sizeof word)) {
        memcpy(&word, text.start, sizeof word);
        hash = mix_word(hash, word);
    }
    word = 0;
    for (size_t i = 0; i < text.length; i++)
        word = word << 8 | (uint8_t)text.start[i];
    return mix_word(hash, word);
}
