#include "trace/damaged_line.h"

enum {
    SHORTEST_NUMBER = 6, // hex digits, where there is no prefix
    SHORTEST_WORD = 4,   // letters; "mem" and the names of registers are shorter
};

bool line_may_be_record(struct text line)
{
    size_t numbers = 0, words = 0;
    for (const char *at = line.start, *end = text_end(line); at < end; at += at < end) {
        bool has_prefix = text_starts_with(text_between(at, end), "0x"), has_digit = false;
        size_t length = 0, hex_digits = 0;
        for (; at < end && (is_letter(*at) || is_digit(*at)); at++, length++) {
            has_digit |= is_digit(*at);
            hex_digits += hex_digit(*at) >= 0;
        }
        numbers += has_prefix || (has_digit && hex_digits >= SHORTEST_NUMBER);
        words += !has_digit && length >= SHORTEST_WORD;
    }
    return numbers >= 2 || (numbers == 1 && words == 0);
}
