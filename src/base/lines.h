// Lines and fields of a block of text, found with vector instructions.
//
// One pass over the block lists its line ends and sets a bit for each blank. After that a line
// costs one load, and a field a few bit operations, whatever their length.
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "base/vector.h"

#include <endian.h>

// This many bytes after a block must be readable. They are loaded, and never affect a result.
enum {
    LINES_PADDING = 64
};

// A zeroed index is empty, and can be built again and again.
struct line_index {
    struct text block;
    ARRAY(uint32_t) ends;   // the offset of each LF, and of the block's end if it has no final LF
    ARRAY(uint64_t) blanks; // one bit per byte, set for space and tab; empty if not marked
    bool has_noise;         // the block holds an escape or a NUL
};

// Uses AVX2 where the processor has it, unless `portable`. False when memory runs out.
bool line_index_build(struct line_index *index, struct text block, bool portable);

// The same without marking the blanks, for a reader that finds most fields by their columns. It is
// quicker, and fields_of slower.
bool line_index_build_ends(struct line_index *index, struct text block, bool portable);

void line_index_free(struct line_index *index);

// Without its LF and any CRs before that: a log that passed two terminals has two.
static inline struct text line_index_get(const struct line_index *index, size_t number)
{
    size_t start = number ? index->ends.items[number - 1] + 1 : 0;
    size_t end = index->ends.items[number];
    while (end > start && index->block.start[end - 1] == '\r')
        end--;
    return (struct text){index->block.start + start, end - start};
}

// A cursor over the blank-separated fields of a line, or of any part of one.
struct fields {
    const struct line_index *index;
    const char *window, *end; // the masks describe 64 bytes from `window`
    uint64_t starts, stops;   // the first byte of each field, and the byte after its last
};

// A bit for each blank among 64 bytes.
uint64_t blanks_find(const char *bytes);

static inline uint64_t line_index_blanks(const struct line_index *index, const char *bytes)
{
    if (__builtin_expect(index->blanks.count == 0, 0))
        return blanks_find(bytes);
    size_t offset = (size_t)(bytes - index->block.start);
    const uint64_t *words = &index->blanks.items[offset / 64];
    return words[0] >> (offset % 64) | words[1] << 1 << (63 - offset % 64);
}

static inline struct fields fields_of(const struct line_index *index, struct text line)
{
    uint64_t blanks = line_index_blanks(index, line.start);
    if (line.length < 64)
        blanks |= UINT64_MAX << line.length;
    uint64_t after_blank = blanks << 1 | 1;
    return (struct fields){index, line.start, text_end(line), ~blanks & after_blank,
                           blanks & ~after_blank};
}

// The field that starts at or after `from`, however far away or long; empty if there is none.
struct text fields_find_far(const struct line_index *index, const char *from, const char *end);

// The next field. After the last one it is empty, and points at the end of the line.
static inline struct text fields_next(struct fields *fields)
{
    if (__builtin_expect(fields->stops == 0, 0)) {
        size_t left = (size_t)(fields->end - fields->window);
        size_t seen = fields->starts ? (size_t)__builtin_ctzll(fields->starts) : 64;
        struct text field = fields_find_far(
            fields->index, fields->window + (seen < left ? seen : left), fields->end);
        *fields = fields_of(fields->index, text_between(text_end(field), fields->end));
        return field;
    }
    struct text field = text_between(fields->window + __builtin_ctzll(fields->starts),
                                     fields->window + __builtin_ctzll(fields->stops));
    fields->starts &= fields->starts - 1;
    fields->stops &= fields->stops - 1;
    return field;
}

// A part of a line without the blanks at its end.
static inline struct text fields_trim_end(const struct line_index *index, struct text part)
{
    if (part.length >= 64)
        return text_between(part.start, text_end(text_trim(part)));
    uint64_t stops = fields_of(index, part).stops;
    return (struct text){part.start, (size_t)(63 - __builtin_clzll(stops | 1))};
}

// The conversions below take a whole field of a padded block, and work on eight digits at a time.

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

// One to eight characters, the last in the top byte, with '0' before them.
static inline uint64_t digits_load(const char *start, size_t count)
{
    uint64_t word;
    memcpy(&word, start, sizeof word);
    return le64toh(word) << (64 - 8 * count) | EVERY_BYTE('0') >> 1 >> (8 * count - 1);
}

// Whether eight bytes are the pattern's, where a '?' stands for any. A constant pattern makes this
// one comparison, which memcmp is not when the compiler takes the code for cold.
static inline __attribute__((always_inline)) bool eight_bytes_match(const char *start,
                                                                    const char pattern[static 8])
{
    uint64_t wanted = digits_load(pattern, 8), fixed = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        fixed |= (uint64_t)(pattern[i] == '?' ? 0 : 0xff) << 8 * i;
    return ((digits_load(start, 8) ^ wanted) & fixed) == 0;
}

// Whether the bytes are equal; also faster than memcmp for a constant length.
// It may load up to seven bytes more.
static inline __attribute__((always_inline)) bool same_bytes(const char *a, const char *b,
                                                             size_t length)
{
    uint64_t differences = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < length; i += 8)
        differences |= (digits_load(a + i, 8) ^ digits_load(b + i, 8))
                       << (length - i < 8 ? 64 - 8 * (length - i) : 0);
    return differences == 0;
}

static inline bool digits_as_decimal(uint64_t word, uint64_t *value)
{
    word ^= EVERY_BYTE('0');
    bool valid = ((word | (word + EVERY_BYTE(0x76))) & EVERY_BYTE(0x80)) == 0;
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    *value = (word * (UINT64_C(10000) << 32 | 1)) >> 32;
    return valid;
}

// Converts two words of eight hex digits in one vector operation.
static inline bool digits_as_hex_pair(uint64_t first, uint64_t second, uint64_t *first_value,
                                      uint64_t *second_value)
{
    byte_vector characters = (byte_vector)(word_vector){first, second};
    byte_vector letters = (byte_vector)((byte_vector)((characters | 0x20) - 'a') < 6);
    byte_vector valid = letters | (byte_vector)((byte_vector)(characters - '0') < 10);
    pair_vector nibbles = (pair_vector)((characters & 0x0f) + (letters & 9));
    uint64_t both = __builtin_bswap64(vector_low_bytes(nibbles << 4 | nibbles >> 8));
    *first_value = both >> 32;
    *second_value = (uint32_t)both;
    return vector_is_all_true(valid);
}

static inline bool digits_as_hex(uint64_t word, uint64_t *value)
{
    uint64_t unused;
    return digits_as_hex_pair(word, EVERY_BYTE('0'), value, &unused);
}

static inline bool field_decimal(struct text field, uint64_t *value)
{
    if (field.length - 1 < 8)
        return digits_as_decimal(digits_load(field.start, field.length), value);
    if (field.length - 1 >= 16)
        return text_take_decimal(&field, value) && field.length == 0;
    uint64_t high, low;
    bool valid = digits_as_decimal(digits_load(field.start, field.length - 8), &high);
    valid &= digits_as_decimal(digits_load(text_end(field) - 8, 8), &low);
    *value = high * 100000000 + low;
    return valid;
}

// Hex digits with no prefix.
static inline bool field_hex(struct text field, uint64_t *value)
{
    if (field.length - 1 < 8)
        return digits_as_hex(digits_load(field.start, field.length), value);
    if (field.length - 1 >= 16)
        return text_take_hex(&field, value) && field.length == 0;
    uint64_t high, low;
    bool valid = digits_as_hex_pair(digits_load(field.start, field.length - 8),
                                    digits_load(text_end(field) - 8, 8), &high, &low);
    *value = high << 32 | low;
    return valid;
}

static inline bool field_prefixed_hex(struct text field, uint64_t *value)
{
    return field.length > 2 && field.start[0] == '0' && (field.start[1] | 0x20) == 'x' &&
           field_hex(text_after(field, 2), value);
}
