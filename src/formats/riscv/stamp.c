#include "formats/riscv/stamp.h"

#include <sys/param.h>

// `which` is 0 for the time and 1 for the cycle.
static bool learn_number(struct stamp_model *model, struct text columns, struct text number,
                         size_t which)
{
    size_t end = (size_t)(text_end(number) - columns.start);
    size_t low = MIN(number.length, STAMP_LOW_DIGITS);
    uint64_t high = 0;
    if (end < STAMP_LOW_DIGITS || number.length > (size_t)2 * STAMP_LOW_DIGITS)
        return false;
    text_take_decimal(&(struct text){number.start, number.length - low}, &high);
    model->high[which] = high * 100000000;
    model->low_at[which] = end - STAMP_LOW_DIGITS;
    memset((char *)model->is_fixed + end - low, 0, low);
    memset((char *)&model->is_low_digit + (which + 1) * STAMP_LOW_DIGITS - low, 0xff, low);
    return true;
}

void stamp_model_learn(struct stamp_model *model, struct text columns, struct text time,
                       struct text cycle)
{
    *model = (struct stamp_model){0};
    if (columns.length > sizeof model->text)
        return;
    memcpy(model->text, columns.start, sizeof model->text);
    memset(model->is_fixed, 0xff, columns.length);
    if (learn_number(model, columns, time, 0) && learn_number(model, columns, cycle, 1))
        model->length = columns.length;
}
