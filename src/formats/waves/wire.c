#include "formats/waves/wire.h"

#include <sys/param.h>

// VHDL has weak levels, L and H. Its other letters are unknown, as x and z are.
static inline void set_digit(struct wave_value *value, size_t bit, char digit)
{
    char lower = (char)(digit | 0x20);
    bool is_one = digit == '1' || lower == 'h', is_zero = digit == '0' || lower == 'l';
    value->words[bit / 64].bits |= (uint64_t)is_one << bit % 64;
    value->words[bit / 64].unknown |= (uint64_t) !(is_one || is_zero) << bit % 64;
}

void wave_value_of_digits(struct wave_value *value, struct text digits, uint32_t width)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t count = MIN(digits.length, width), bit = 0;
    const char *end = text_end(digits);
    *value = (struct wave_value){0};
    for (uint64_t eight; bit + 8 <= count; bit += 8) {
        memcpy(&eight, end - bit - 8, sizeof eight);
        eight = le64toh(eight) ^ '0' * ones;
        if (eight & ~ones)
            break;
        // The product gathers the eight low bits in its top byte, the first one highest.
        value->words[bit / 64].bits |= eight * UINT64_C(0x8040201008040201) >> 56 << bit % 64;
    }
    for (; bit < count; bit++)
        set_digit(value, bit, *(end - 1 - bit));
    if (count > 0 && value->words[(count - 1) / 64].unknown >> (count - 1) % 64 & 1) {
        for (; bit < width; bit++)
            set_digit(value, bit, 'x');
    }
}

struct optional_value wave_unknown_number(struct wave_word word)
{
    struct optional_value read = {.value = word.bits};
    for (unsigned digit = 0; word.unknown; digit++, word.unknown >>= 4) {
        if (word.unknown & 0xf) {
            read.x_digits |= 1U << digit;
            read.value &= ~(UINT64_C(0xf) << 4 * digit);
        }
    }
    return read;
}
