// A borrowed run of bytes, which is also the cursor for text: each `text_take_*` removes what it
// matched from the front and returns true, or returns false and leaves the text as it was.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *start;
    size_t length;
};

// For printf's "%.*s".
#define TEXT_ARGUMENTS(text) (int)(text).length, (text).start

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline struct text text_between(const char *start, const char *end)
{
    return (struct text){start, (size_t)(end - start)};
}

static inline const char *text_end(struct text text)
{
    return text.start + text.length;
}

// The text without its first `count` bytes, which it must have.
static inline struct text text_after(struct text text, size_t count)
{
    return (struct text){text.start + count, text.length - count};
}

static inline bool text_equals(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

// Readers compare with short literals all the time. gcc calls memcmp for those in code that it
// guesses to run rarely, and deep in a parser it guesses so everywhere.
static inline __attribute__((always_inline)) bool bytes_are(const char *bytes, const char *string,
                                                            size_t length)
{
    if (!__builtin_constant_p(length) || length > 4)
        return length == 0 || memcmp(bytes, string, length) == 0;
    return (length < 1 || bytes[0] == string[0]) && (length < 2 || bytes[1] == string[1]) &&
           (length < 3 || bytes[2] == string[2]) && (length < 4 || bytes[3] == string[3]);
}

static inline bool text_is(struct text text, const char *string)
{
    size_t length = strlen(string);
    return text.length == length && bytes_are(text.start, string, length);
}

static inline bool text_starts_with(struct text text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text.length >= length && bytes_are(text.start, prefix, length);
}

static inline bool text_ends_with(struct text text, const char *suffix)
{
    size_t length = strlen(suffix);
    return text.length >= length && bytes_are(text_end(text) - length, suffix, length);
}

// Where the string first occurs, or NULL.
static inline const char *text_find(struct text text, const char *string)
{
    return text.length ? memmem(text.start, text.length, string, strlen(string)) : NULL;
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

// The digit's value in either case, or -1.
static inline int hex_digit(char c)
{
    extern const uint8_t hex_digit_plus_one[256];
    return hex_digit_plus_one[(uint8_t)c] - 1;
}

static inline bool text_take(struct text *text, const char *prefix)
{
    if (!text_starts_with(*text, prefix))
        return false;
    *text = text_after(*text, strlen(prefix));
    return true;
}

static inline bool text_take_blanks(struct text *text)
{
    size_t count = 0;
    while (count < text->length && is_blank(text->start[count]))
        count++;
    *text = text_after(*text, count);
    return count > 0;
}

// Decimal digits. A number beyond 64 bits does not match.
static inline bool text_take_decimal(struct text *text, uint64_t *value)
{
    uint64_t sum = 0;
    size_t count = 0;
    for (; count < text->length && is_digit(text->start[count]); count++) {
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, text->start[count] - '0', &sum))
            return false;
    }
    if (count == 0)
        return false;
    *text = text_after(*text, count);
    *value = sum;
    return true;
}

// Hex digits with no prefix. A number beyond 64 bits does not match.
static inline bool text_take_hex(struct text *text, uint64_t *value)
{
    uint64_t sum = 0;
    size_t count = 0;
    for (int digit; count < text->length && (digit = hex_digit(text->start[count])) >= 0; count++) {
        if (sum >> 60)
            return false;
        sum = sum << 4 | (uint64_t)digit;
    }
    if (count == 0)
        return false;
    *text = text_after(*text, count);
    *value = sum;
    return true;
}

// "0x" or "0X" and hex digits.
static inline bool text_take_prefixed_hex(struct text *text, uint64_t *value)
{
    struct text rest = *text;
    if (!(text_take(&rest, "0x") || text_take(&rest, "0X")) || !text_take_hex(&rest, value))
        return false;
    *text = rest;
    return true;
}

// Hex with or without its prefix, as people write addresses.
static inline bool text_take_address(struct text *text, uint64_t *value)
{
    return text_take_prefixed_hex(text, value) || text_take_hex(text, value);
}

// Prefixed hex, else decimal.
static inline bool text_take_number(struct text *text, uint64_t *value)
{
    return text_take_prefixed_hex(text, value) || text_take_decimal(text, value);
}

// Any blanks, then everything up to the next blank.
bool text_take_word(struct text *text, struct text *word);

// Everything up to the separator, which is dropped, or else up to the end. False on empty text.
bool text_take_until(struct text *text, char separator, struct text *piece);

// One line, without its LF or CRLF.
bool text_take_line(struct text *text, struct text *line);

// Without white space at either end.
struct text text_trim(struct text text);

bool text_is_ignoring_case(struct text text, const char *string);

// For hash tables. It may differ between machines.
uint64_t text_hash(struct text text);
