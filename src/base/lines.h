// Lines and fields of a block of text, found with vector instructions.
//
// One pass over the block lists its line ends and sets a bit for each blank. After that a line
// costs one load, and a field a few bit operations, whatever their length.
#pragma once

#include "base/array.h"
#include "base/text.h"

#include <endian.h>

// This many bytes after a block must be readable. They are loaded, and never affect a result.
enum {
    LINES_PADDING = 64
};

// A zeroed index is empty, and can be built again and again.
struct line_index {
    struct text block;
    ARRAY(uint32_t) ends;   // the offset of each LF, and of the block's end if it has no final LF
    ARRAY(uint64_t) blanks; // one bit per byte, set for space and tab
};

// Uses AVX2 where the processor has it, unless `portable`. False when memory runs out.
bool line_index_build(struct line_index *index, struct text block, bool portable);
void line_index_free(struct line_index *index);

// Without its LF or CRLF.
static inline struct text line_index_get(const struct line_index *index, size_t number)
{
    size_t start = number ? index->ends.items[number - 1] + 1 : 0;
    size_t end = index->ends.items[number];
    end -= end > start && index->block.start[end - 1] == '\r';
    return (struct text){index->block.start + start, end - start};
}

// A cursor over the blank-separated fields of a line, or of any part of one.
struct fields {
    const struct line_index *index;
    const char *window, *end; // the masks describe 64 bytes from `window`
    uint64_t starts, stops;   // the first byte of each field, and the byte after its last
};

static inline struct fields fields_of(const struct line_index *index, struct text line)
{
    size_t offset = (size_t)(line.start - index->block.start);
    const uint64_t *words = &index->blanks.items[offset / 64];
    uint64_t blanks = words[0] >> (offset % 64) | words[1] << 1 << (63 - offset % 64);
    if (line.length < 64)
        blanks |= UINT64_MAX << line.length;
    uint64_t after_blank = blanks << 1 | 1;
    return (struct fields){index, line.start, text_end(line), ~blanks & after_blank,
                           blanks & ~after_blank};
}

// The field that starts at or after `from`, however far away or long; empty if there is none.
struct text fields_find_far(const char *from, const char *end);

// The next field. After the last one it is empty, and points at the end of the line.
static inline struct text fields_next(struct fields *fields)
{
    if (__builtin_expect(fields->stops == 0, 0)) {
        size_t left = (size_t)(fields->end - fields->window);
        size_t seen = fields->starts ? (size_t)__builtin_ctzll(fields->starts) : 64;
        struct text field =
            fields_find_far(fields->window + (seen < left ? seen : left), fields->end);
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

static inline bool digits_as_decimal(uint64_t word, uint64_t *value)
{
    word ^= EVERY_BYTE('0');
    bool valid = ((word | (word + EVERY_BYTE(0x76))) & EVERY_BYTE(0x80)) == 0;
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    *value = (word * (UINT64_C(10000) << 32 | 1)) >> 32;
    return valid;
}

static inline bool digits_as_hex(uint64_t word, uint64_t *value)
{
    // Adding 0x80 - c sets a byte's top bit if it is at least c.
    uint64_t lower = word | EVERY_BYTE(0x20);
    uint64_t digits = (word + EVERY_BYTE(0x80 - '0')) & ~(word + EVERY_BYTE(0x80 - '9' - 1));
    uint64_t letters = (lower + EVERY_BYTE(0x80 - 'a')) & ~(lower + EVERY_BYTE(0x80 - 'f' - 1));
    bool valid = ((digits | letters) & ~word & EVERY_BYTE(0x80)) == EVERY_BYTE(0x80);
    word = (word & EVERY_BYTE(0x0f)) + 9 * (word >> 6 & EVERY_BYTE(1));
    word = (word << 4 | word >> 8) & 0x00ff00ff00ff00ff;
    word = (word << 8 | word >> 16) & 0x0000ffff0000ffff;
    *value = (word << 16 | word >> 32) & 0xffffffff;
    return valid;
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
    bool valid = digits_as_hex(digits_load(field.start, field.length - 8), &high);
    valid &= digits_as_hex(digits_load(text_end(field) - 8, 8), &low);
    *value = high << 32 | low;
    return valid;
}

static inline bool field_prefixed_hex(struct text field, uint64_t *value)
{
    return field.length > 2 && field.start[0] == '0' && (field.start[1] | 0x20) == 'x' &&
           field_hex(text_after(field, 2), value);
}
