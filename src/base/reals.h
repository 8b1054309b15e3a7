// Writes floating-point numbers in decimal, spelled as Python does: "1.0", "1e-09", "nan".
//
// Each writes into room that the caller has reserved, and returns the end of the number.
#pragma once

enum {
    REALS_ROOM = 352
};

// The fewest digits that read back as the same number.
char *reals_put_shortest(char *at, double value);

// The same if that takes at most `decimals` + 1 characters, else so many decimals, from 2 to 7.
char *reals_put_short_or_fixed(char *at, double value, int decimals);

// Rounded to so many significant digits, from 2 to 6, without the zeros at the end.
char *reals_put_significant(char *at, double value, int digits);
