#include "trace/time_scale.h"

#include "base/array.h"

enum {
    MAX_DECIMALS = 9
};

static const char *const units[] = {"s", "ms", "us", "ns", "ps", "fs", "as"};

void time_scale_widen(struct time_scale *scale, struct text time, struct text unit)
{
    for (size_t i = 0; i < COUNT_OF(units) && !scale->unit[0]; i++) {
        if (text_is(unit, units[i]))
            memcpy(scale->unit, unit.start, unit.length);
    }
    uint64_t whole;
    if (!text_take_decimal(&time, &whole) || !text_take(&time, "."))
        return;
    size_t digits = 0;
    bool is_zero = true;
    for (; digits < time.length && digits < MAX_DECIMALS && is_digit(time.start[digits]); digits++)
        is_zero &= time.start[digits] == '0';
    while (!is_zero && scale->decimals < digits)
        scale->decimals += 3;
}

bool time_scale_take(const struct time_scale *scale, struct text *text, uint64_t *time)
{
    struct text rest = *text;
    uint64_t value;
    if (!text_take_decimal(&rest, &value))
        return false;
    size_t digits = 0;
    if (text_take(&rest, ".")) {
        while (digits < rest.length && is_digit(rest.start[digits]))
            digits++;
    }
    for (size_t i = 0; i < scale->decimals; i++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, i < digits ? rest.start[i] - '0' : 0, &value))
            return false;
    }
    *text = text_after(rest, digits);
    *time = value;
    return true;
}

const char *time_scale_unit(const struct time_scale *scale)
{
    for (size_t i = 0; i + scale->decimals / 3 < COUNT_OF(units); i++) {
        if (strcmp(scale->unit, units[i]) == 0)
            return units[i + scale->decimals / 3];
    }
    return NULL;
}
