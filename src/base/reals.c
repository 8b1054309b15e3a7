#include "base/reals.h"

#include "base/digits.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define SMALLEST_WITHOUT_EXPONENT 1e-4
#define SMALLEST_WITH_EXPONENT 1e16

static const uint64_t powers_of_ten[] = {1,      10,      100,      1000,      10000,
                                         100000, 1000000, 10000000, 100000000, 1000000000};

// Writes the sign and takes it off the value. True if there are no digits left to work out.
static bool put_special(char **at, double *value)
{
    if (signbit(*value) && !isnan(*value)) {
        *(*at)++ = '-';
        *value = -*value;
    }
    const char *word = isnan(*value) ? "nan" : isinf(*value) ? "inf" : *value == 0 ? "0.0" : NULL;
    if (word)
        *at = digits_put_words(*at, word);
    return word != NULL;
}

// value * 10^decimals, rounded exactly as printf does. The value is from 10^-12 to 10^10.
static uint64_t scale(double value, int decimals)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t hidden_bit = UINT64_C(1) << (DBL_MANT_DIG - 1);
    int shift = DBL_MAX_EXP + DBL_MANT_DIG - 2 - (int)(bits >> (DBL_MANT_DIG - 1));
    wide product = (wide)(bits % hidden_bit + hidden_bit) * powers_of_ten[decimals];
    wide is_odd = product >> shift & 1;
    return (uint64_t)((product + ((wide)1 << (shift - 1)) - 1 + is_odd) >> shift);
}

static char *put_scaled(char *at, uint64_t scaled, int decimals)
{
    uint64_t unit = powers_of_ten[decimals];
    char *point = digits_put_decimal(at, scaled / unit);
    // A leading 1 keeps the fraction's zeros, and the point then takes its place.
    char *end = digits_put_decimal(point, unit + scaled % unit);
    *point = '.';
    return decimals > 0 ? end : digits_put_words(end, "0");
}

static char *drop_zeros(char *end)
{
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    return end;
}

char *reals_put_shortest(char *at, double value)
{
    if (put_special(&at, &value))
        return at;
    int decimals = 0, length = sprintf(at, "%.0e", value);
    while (decimals < DBL_DECIMAL_DIG - 1 && strtod(at, NULL) != value)
        length = sprintf(at, "%.*e", ++decimals, value);
    if (value < SMALLEST_WITHOUT_EXPONENT || value >= SMALLEST_WITH_EXPONENT)
        return at + length;
    decimals -= (int)strtol(strchr(at, 'e') + 1, NULL, 10);
    return at + sprintf(at, "%.*f", decimals > 0 ? decimals : 1, value);
}

char *reals_put_short_or_fixed(char *at, double value, int decimals)
{
    const char *limit = at + decimals + 1;
    if (put_special(&at, &value))
        return at;
    if (value >= SMALLEST_WITHOUT_EXPONENT && value < 1e10) {
        uint64_t scaled = scale(value, decimals);
        char *end = put_scaled(at, scaled, decimals), *short_end = drop_zeros(end);
        bool reads_back = (double)scaled / (double)powers_of_ten[decimals] == value;
        return short_end <= limit && reads_back ? short_end : end;
    }
    // With an exponent, there is room for three digits at most. Most small numbers plainly have
    // more.
    if (value >= 1e-12 && value < SMALLEST_WITHOUT_EXPONENT) {
        double units = value * 1e14, excess = units - (double)(uint64_t)(units + 0.5);
        if (excess > 1e-3 || excess < -1e-3)
            return put_scaled(at, scale(value, decimals), decimals);
    }
    sprintf(at, "%.2e", value);
    char *end = strtod(at, NULL) == value ? reals_put_shortest(at, value) : NULL;
    return end && end <= limit ? end : at + sprintf(at, "%.*f", decimals, value);
}

char *reals_put_significant(char *at, double value, int digits)
{
    if (put_special(&at, &value))
        return at;
    uint64_t smallest = powers_of_ten[digits - 1];
    if (value >= SMALLEST_WITHOUT_EXPONENT && value < (double)smallest) {
        int decimals = 1;
        while (value * (double)powers_of_ten[decimals] < (double)smallest && decimals < digits + 3)
            decimals++;
        uint64_t scaled = scale(value, decimals);
        if (decimals > 1 || scaled < 10 * smallest)
            return drop_zeros(put_scaled(at, scaled, decimals));
    }
    char spelled[32];
    snprintf(spelled, sizeof spelled, "%.*e", digits - 1, value);
    const char *exponent = strchr(spelled, 'e'), *end = exponent;
    if (strcmp(exponent, "e-04") == 0) // it was rounded up
        return digits_put_words(at, "0.0001");
    while (end[-1] == '0')
        end--;
    end -= end[-1] == '.';
    return digits_put_words(mempcpy(at, spelled, (size_t)(end - spelled)), exponent);
}
