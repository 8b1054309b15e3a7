#include "unit.h"

#include "program/spans.h"

#include <stdlib.h>

static uint32_t find_slowly(const struct address_span *spans, size_t count, uint64_t address)
{
    uint32_t best = 0;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].start <= address && address < spans[i].end && spans[i].value > best)
            best = spans[i].value;
    }
    return best;
}

TEST(the_greatest_value_wins_as_in_a_linear_search)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 300; round++) {
        // Crowded or sparse, anywhere in the address space.
        uint64_t base = next_random(&seed), spread = UINT64_MAX >> next_random(&seed) % 60;
        struct address_span given[200];
        size_t count = next_random(&seed) % COUNT_OF(given);
        span_list list = {0};
        for (size_t i = 0; i < count; i++) {
            uint64_t start = base + (next_random(&seed) & spread);
            uint64_t size = next_random(&seed) & spread >> next_random(&seed) % 8;
            given[i] = (struct address_span){start, start + size, 1 + next_random(&seed) % 100};
            assert_true(array_push(&list, given[i]));
        }
        struct arena arena = {0};
        struct spans spans;
        assert_true(spans_build(&spans, &list, &arena));
        for (size_t i = 0; i < count; i++) {
            uint64_t edges[] = {given[i].start - 1, given[i].start, given[i].end - 1, given[i].end};
            for (size_t k = 0; k < COUNT_OF(edges); k++)
                assert_int_equal(spans_find(&spans, edges[k]), find_slowly(given, count, edges[k]));
        }
        free(list.items);
        arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_greatest_value_wins_as_in_a_linear_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
