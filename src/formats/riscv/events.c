#include "formats/riscv/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORD_DIGITS = 16
};

struct optional_value optional_undefined(struct text digits)
{
    struct optional_value shown = {0};
    if (digits.length - 1 >= WORD_DIGITS)
        return (struct optional_value){.is_malformed = true};
    for (size_t i = 0; i < digits.length; i++) {
        int digit = hex_digit(digits.start[i]), letter = digits.start[i] | 0x20;
        if (digit < 0 && letter != 'x' && letter != 'z')
            return (struct optional_value){.is_malformed = true};
        shown.value = shown.value << 4 | (digit < 0 ? 0 : (unsigned)digit);
        shown.x_digits = (uint16_t)(shown.x_digits << 1 | (letter == 'x'));
        shown.z_digits = (uint16_t)(shown.z_digits << 1 | (letter == 'z'));
    }
    return shown;
}

void riscv_set_undefined(struct batch *batch, struct event *effect, struct optional_value shown)
{
    size_t count = effect->size - 1U < 8 ? 2U * effect->size : WORD_DIGITS;
    if (((shown.x_digits | shown.z_digits) & ((1U << count) - 1)) == 0) {
        effect->flags |= HAS_VALUE;
        effect->value = low_bytes(shown.value, effect->size);
        return;
    }
    char digits[WORD_DIGITS];
    for (size_t i = 0; i < count; i++) {
        size_t digit = shown.x_digits >> i & 1   ? 16
                       : shown.z_digits >> i & 1 ? 17
                                                 : shown.value >> 4 * i & 15;
        digits[count - 1 - i] = "0123456789abcdefxz"[digit];
    }
    event_set_digits(effect, batch_keep_text(batch, (struct text){digits, count}));
}

void riscv_set_pair(const struct reader *reader, struct batch *batch, struct event *effect,
                    uint64_t low, uint64_t high)
{
    if (!effect)
        return;
    effect->flags |= HAS_VALUE;
    if (riscv_register_size(reader) == 4) {
        effect->value = high << 32 | (uint32_t)low;
        return;
    }
    char digits[2 * WORD_DIGITS + 1];
    snprintf(digits, sizeof digits, "%016" PRIx64 "%016" PRIx64, high, low);
    effect->value = low;
    event_set_digits(effect, batch_keep_text(batch, text_of(digits)));
}

struct optional_value optional_double(struct text field)
{
    char *end = NULL;
    union {
        double number;
        uint64_t bits;
    } parsed = {field.length > 0 ? strtod(field.start, &end) : 0};
    bool is_number = end == text_end(field);
    return (struct optional_value){is_number, is_number, .value = is_number ? parsed.bits : 0};
}

struct optional_value optional_as_single(struct optional_value bits_of_double)
{
    union {
        uint64_t bits;
        double number;
    } wide = {bits_of_double.value};
    union {
        float number;
        uint32_t bits;
    } narrow = {(float)wide.number};
    bits_of_double.value = UINT64_MAX << 32 | narrow.bits;
    return bits_of_double;
}

void riscv_choose_isa(struct reader *reader, enum isa of_trace)
{
    if (reader->isa != ISA_RISCV32 && reader->isa != ISA_RISCV64)
        reader->isa = of_trace;
}

uint32_t riscv_hart_in_name(const struct reader *reader, const char *stem, unsigned base)
{
    const char *slash = strrchr(reader->name, '/');
    const char *found = strstr(slash ? slash : reader->name, stem);
    if (!found)
        return 0;
    struct text rest = text_of(found + strlen(stem));
    uint64_t hart;
    bool is_number = base == 16 ? text_take_address(&rest, &hart) : text_take_decimal(&rest, &hart);
    // "hart_debug" does not name hart 0xdeb.
    bool is_whole = rest.length == 0 || strchr("._-", rest.start[0]);
    return is_number && is_whole && hart <= UINT32_MAX ? (uint32_t)hart : 0;
}
