// A fast path for reading the time and the cycle that begin each line of an RTL trace.
//
// From one line to the next, those columns differ only in the last digits of the two numbers. A
// line that was parsed field by field therefore serves as a model: the next ones are compared with
// it, and only those digits are converted. A line that differs in more is left to the parser.
#pragma once

#include "base/lines.h"

enum {
    STAMP_VECTORS = 3,
    STAMP_LOW_DIGITS = 8,
};

// A zeroed model matches no line.
struct stamp_model {
    size_t length; // of the columns, in bytes
    byte_vector text[STAMP_VECTORS], is_fixed[STAMP_VECTORS];
    // For the time and for the cycle: where the last eight bytes are, which of those are digits,
    // and what the digits before them are worth.
    size_t low_at[2];
    byte_vector is_low_digit;
    uint64_t high[2];
};

// `columns` is the start of a line in a padded block, and the two numbers are digits within it.
void stamp_model_learn(struct stamp_model *model, struct text columns, struct text time,
                       struct text cycle);

// True if the line begins as the model did. Its end cannot lie in those columns, as the model's
// did not.
static inline bool stamp_model_read(const struct stamp_model *model, struct text line,
                                    uint64_t *time, uint64_t *cycle)
{
    byte_vector digits = (byte_vector)(word_vector){digits_load(line.start + model->low_at[0], 8),
                                                    digits_load(line.start + model->low_at[1], 8)};
    digits = (digits - '0') & model->is_low_digit;
    byte_vector misfits = (byte_vector)(digits > 9);
    for (size_t i = 0; i < STAMP_VECTORS; i++)
        misfits |=
            (vector_load(line.start + i * sizeof misfits) ^ model->text[i]) & model->is_fixed[i];
    if (!vector_is_zero(misfits) || model->length == 0)
        return false;
    pair_vector two = (pair_vector)digits * (10 << 8 | 1) >> 8;
    quad_vector scaled = (quad_vector)(two * (pair_vector){100, 1, 100, 1, 100, 1, 100, 1});
    word_vector four = (word_vector)((scaled + (scaled << 16)) >> 16);
    *time = model->high[0] + (four[0] * (UINT64_C(10000) << 32 | 1) >> 32);
    *cycle = model->high[1] + (four[1] * (UINT64_C(10000) << 32 | 1) >> 32);
    return true;
}
