#include "base/digits.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

static void check(uint64_t value)
{
    char ours[DIGITS_ROOM], expected[DIGITS_ROOM];
    *digits_put_hex(ours, value) = '\0';
    snprintf(expected, sizeof expected, "%" PRIx64, value);
    assert_string_equal(ours, expected);
    *digits_put_decimal(ours, value) = '\0';
    snprintf(expected, sizeof expected, "%" PRIu64, value);
    assert_string_equal(ours, expected);
}

TEST(every_group_of_four_digits_prints_as_printf_does)
{
    for (uint64_t value = 0; value < 10000; value++) {
        check(value);
        check(value * 10001);
    }
}

TEST(numbers_of_every_length_print_as_printf_does)
{
    uint64_t seed = 1, power_of_ten = 1;
    for (unsigned bits = 0; bits < 64; bits++, power_of_ten *= 10) {
        check(power_of_ten);
        check(power_of_ten - 1);
        check(UINT64_C(1) << bits);
        check(UINT64_MAX >> bits);
        for (int i = 0; i < 200; i++)
            check(next_random(&seed) >> bits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_group_of_four_digits_prints_as_printf_does),
        cmocka_unit_test(numbers_of_every_length_print_as_printf_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
