// Writes numbers into room that the caller has reserved, eight digits at a time.
//
// For loops that print millions of them. Each returns the end of the number, and may overwrite up
// to DIGITS_ROOM bytes from its start.
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum {
    DIGITS_ROOM = 24
};

// `digits` has one in each byte, the first in the lowest; `zeros` leading ones are left out.
static inline char *digits_put_group(char *at, uint64_t digits, unsigned zeros)
{
    uint64_t letters = (digits + 0x0606060606060606) >> 4 & 0x0101010101010101;
    uint64_t characters = digits + 0x3030303030303030 + letters * ('a' - '0' - 10);
    characters = htole64(characters >> 8 * zeros);
    memcpy(at, &characters, sizeof characters);
    return at + 8 - zeros;
}

static inline char *digits_put_first_group(char *at, uint64_t digits)
{
    return digits_put_group(at, digits, (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

static inline uint64_t digits_spread_hex(uint32_t value)
{
    uint64_t word = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;
    word = (word | word << 8) & 0x00ff00ff00ff00ff;
    return __builtin_bswap64((word | word << 4) & 0x0f0f0f0f0f0f0f0f);
}

// The value is below 10^8. Halves, quarters and digits are each divided in all lanes at once.
static inline uint64_t digits_spread_decimal(uint32_t value)
{
    uint64_t halves = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (halves * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t quarters = hundreds | (halves - 100 * hundreds) << 16;
    uint64_t tens = (quarters * 103 >> 10) & 0x000f000f000f000f;
    return tens | (quarters - 10 * tens) << 8;
}

// Lower case, with no prefix and no padding.
static inline char *digits_put_hex(char *at, uint64_t value)
{
    if (value <= UINT32_MAX)
        return digits_put_first_group(at, digits_spread_hex((uint32_t)value));
    at = digits_put_first_group(at, digits_spread_hex((uint32_t)(value >> 32)));
    return digits_put_group(at, digits_spread_hex((uint32_t)value), 0);
}

static inline char *digits_put_decimal(char *at, uint64_t value)
{
    const uint64_t group = 100000000;
    if (value < 10) {
        *at = (char)('0' + value);
        return at + 1;
    }
    if (value < group)
        return digits_put_first_group(at, digits_spread_decimal((uint32_t)value));
    uint64_t high = value / group;
    if (high < group) {
        at = digits_put_first_group(at, digits_spread_decimal((uint32_t)high));
    } else {
        at = digits_put_first_group(at, digits_spread_decimal((uint32_t)(high / group)));
        at = digits_put_group(at, digits_spread_decimal((uint32_t)(high % group)), 0);
    }
    return digits_put_group(at, digits_spread_decimal((uint32_t)(value % group)), 0);
}

// Copies a literal that stands between numbers, such as " width ".
static inline char *digits_put_words(char *at, const char *words)
{
    return mempcpy(at, words, strlen(words));
}
