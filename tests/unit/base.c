// Seeded properties of the base layer, each against a plain way to get the same answer.
#include "unit.h"

#include "base/lines.h"
#include "base/names.h"
#include "base/pipeline.h"
#include "base/pool.h"
#include "base/quote.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct text random_text(uint64_t *seed, const char *alphabet, char *room, size_t size)
{
    for (size_t i = 0; i < size; i++)
        room[i] = alphabet[next_random(seed) % strlen(alphabet)];
    return (struct text){room, next_random(seed) % (size - LINES_PADDING)};
}

static void check_index(const struct line_index *index, struct text block)
{
    size_t number = 0;
    for (struct text line; text_take_line(&block, &line); number++) {
        struct text found = line_index_get(index, number);
        assert_ptr_equal(found.start, line.start);
        assert_int_equal(found.length, line.length);
        struct fields fields = fields_of(index, line);
        for (struct text word; text_take_word(&line, &word);) {
            found = fields_next(&fields);
            assert_ptr_equal(found.start, word.start);
            assert_int_equal(found.length, word.length);
        }
        assert_int_equal(fields_next(&fields).length, 0);
        assert_int_equal(fields_next(&fields).length, 0);
    }
    assert_int_equal(index->ends.count, number);
}

TEST(both_scanners_find_every_line_and_field)
{
    static const char *const alphabets[] = {
        "a \t\r\n\x8a\xa0", "\n\n\na",
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa ",
        "                                                          a",
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa                              \n"};
    uint64_t seed = 1;
    struct line_index index = {0};
    for (size_t round = 0; round < 4000; round++) {
        char room[600];
        struct text block =
            random_text(&seed, alphabets[round % COUNT_OF(alphabets)], room, sizeof room);
        for (int portable = 0; portable < 2; portable++) {
            assert_true(line_index_build(&index, block, portable));
            check_index(&index, block);
            assert_true(line_index_build_ends(&index, block, portable));
            check_index(&index, block);
        }
    }
    line_index_free(&index);
}

TEST(both_scanners_find_noise_in_the_block_alone)
{
    struct line_index index = {0};
    char room[150 + LINES_PADDING];
    const struct text block = {room, sizeof room - LINES_PADDING};
    for (size_t at = 0; at < sizeof room; at++) {
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            memset(room, 'a', sizeof room);
            room[at] = (char)byte;
            for (int portable = 0; portable < 2; portable++) {
                assert_true(line_index_build(&index, block, portable));
                assert_int_equal(index.has_noise, at < block.length && (!byte || byte == '\033'));
            }
        }
    }
    line_index_free(&index);
}

TEST(fields_convert_like_printf_in_reverse)
{
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        uint64_t number = next_random(&seed) >> round % 64, found = 0;
        char room[32 + LINES_PADDING] = {0};
        struct text field = {room, (size_t)sprintf(room, "%0*" PRIu64, round % 23, number)};
        assert_true(field_decimal(field, &found));
        assert_int_equal(found, number);
        const char *layout = round % 2 ? "%0*" PRIx64 : "%0*" PRIX64;
        field.length = (size_t)sprintf(room, layout, round % 19, number);
        assert_true(field_hex(field, &found));
        assert_int_equal(found, number);
    }
}

TEST(fields_refuse_every_other_byte_at_every_position)
{
    uint64_t found;
    for (size_t length = 1; length <= 16; length++) {
        for (size_t position = 0; position < length; position++) {
            for (int byte = 1; byte < 256; byte++) {
                char room[16 + LINES_PADDING] = "1111111111111111";
                room[position] = (char)byte;
                struct text field = {room, length};
                assert_int_equal(field_decimal(field, &found), byte >= '0' && byte <= '9');
                assert_int_equal(field_hex(field, &found),
                                 !!strchr("0123456789abcdefABCDEF", byte));
            }
        }
    }
    char too_large[32 + LINES_PADDING] = "18446744073709551616";
    assert_false(field_decimal(text_of(too_large), &found));
    assert_false(field_hex(text_of(too_large), &found));
    assert_false(field_decimal((struct text){too_large, 0}, &found));
}

TEST(map_acts_like_an_array)
{
    uint64_t seed = 3, model[300] = {0};
    struct map map = {0};
    for (int round = 0; round < 50000; round++) {
        size_t key = next_random(&seed) % COUNT_OF(model);
        assert_int_equal(map_get(&map, key << 40), model[key]);
        model[key] = next_random(&seed) % 3;
        if (model[key])
            assert_true(map_put(&map, key << 40, model[key]));
        else
            map_remove(&map, key << 40);
    }
    map_free(&map);
}

TEST(names_keep_their_numbers)
{
    struct names names = {0};
    for (size_t round = 0; round < 3000; round++) {
        char name[32];
        size_t number;
        sprintf(name, "a longer name %zu", round % 1000);
        assert_true(names_add(&names, text_of(name), &number));
        assert_int_equal(number, round % 1000);
    }
    names_free(&names);
}

static void check_quoting(void (*quote)(struct buffer *, struct text), const char *raw,
                          const char *expected)
{
    struct buffer buffer = {0};
    quote(&buffer, text_of(raw));
    assert_string_equal(buffer_string(&buffer), expected);
    buffer_free(&buffer);
}

TEST(users_text_stays_text)
{
    check_quoting(quote_json, "</script>\"\\\n", "\"\\u003c/script>\\\"\\\\\\u000a\"");
    check_quoting(quote_json, "\xc3\xa9\xe9\xc0\x80", "\"\xc3\xa9\\ufffd\\ufffd\\ufffd\"");
    check_quoting(quote_csv, "f(int, \"x\")", "\"f(int, \"\"x\"\")\"");
    check_quoting(quote_csv, "=1+1", "'=1+1");
    check_quoting(quote_tsv, "=1+1", "'=1+1");
    check_quoting(quote_tsv, "\"=1+1\"", "'\"=1+1\"");
    check_quoting(quote_tsv, "f(a,\tb)\n=1", "f(a, b) =1");
    check_quoting(buffer_add_terminal_escaped, "\033[2J\t\xc2\x9b", "\\x1b[2J\t\\x9b");
}

struct numbers {
    uint64_t produced, consumed, last, failing;
    uint64_t held[4];
    bool out_of_order;
};

static enum pipeline_flow produce(void *context, size_t worker, struct error *error)
{
    (void)error;
    struct numbers *numbers = context;
    numbers->held[worker] = numbers->produced++;
    return FLOW_CONTINUE;
}

static enum pipeline_flow judge(void *context, size_t worker, struct error *error)
{
    const struct numbers *numbers = context;
    error_format(error, "item %" PRIu64, numbers->held[worker]);
    if (numbers->held[worker] >= numbers->failing)
        return FLOW_FAILED;
    return numbers->held[worker] == numbers->last ? FLOW_LAST : FLOW_CONTINUE;
}

static enum pipeline_flow consume(void *context, size_t worker, struct error *error)
{
    (void)error;
    struct numbers *numbers = context;
    numbers->out_of_order |= numbers->held[worker] != numbers->consumed++;
    return FLOW_CONTINUE;
}

TEST(pipeline_keeps_order_and_ends_at_the_earliest_reason)
{
    const struct pipeline_stage stages[] = {{produce, true}, {judge, false}, {consume, true}};
    for (size_t workers = 1; workers <= 4; workers++) {
        struct error error;
        struct numbers numbers = {.last = 200, .failing = 201};
        assert_true(pipeline_run(stages, COUNT_OF(stages), &numbers, workers, &error));
        assert_int_equal(numbers.consumed, 201);
        assert_false(numbers.out_of_order);

        numbers = (struct numbers){.last = 200, .failing = 100};
        assert_false(pipeline_run(stages, COUNT_OF(stages), &numbers, workers, &error));
        assert_int_equal(numbers.consumed, 100);
        assert_string_equal(error.message, "item 100");
    }
}

static void only_a_lack_of_memory_sets_its_flag(void **state)
{
    (void)state;
    struct error error;
    error_format_no_memory(&error);
    assert_true(error.is_no_memory);
    error_format(&error, "there is no function named %s", "out of memory");
    assert_false(error.is_no_memory);
    errno = ENOMEM;
    error_format_system(&error, "trace.log");
    assert_true(error.is_no_memory);
}

TEST(pool_gives_each_free_item_once_and_in_order)
{
    struct item {
        size_t number;
        bool is_used;
    } * items[1000];
    const size_t mark = offsetof(struct item, is_used);
    struct pool pool = {0};
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        items[i] = pool_take(&pool, sizeof(struct item), mark);
        assert_true(items[i] && items[i]->number == 0 && !items[i]->is_used);
        *items[i] = (struct item){i + 1, true};
    }
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i]->is_used = next_random(&seed) % 3;
    pool_rewind(&pool);
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        if (!items[i]->is_used)
            assert_ptr_equal(pool_take(&pool, sizeof(struct item), mark), items[i]);
        assert_int_equal(items[i]->number, i + 1);
    }
    const struct item *fresh = pool_take(&pool, sizeof(struct item), mark);
    assert_true(fresh && fresh->number == 0);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_scanners_find_every_line_and_field),
        cmocka_unit_test(both_scanners_find_noise_in_the_block_alone),
        cmocka_unit_test(fields_convert_like_printf_in_reverse),
        cmocka_unit_test(fields_refuse_every_other_byte_at_every_position),
        cmocka_unit_test(map_acts_like_an_array),
        cmocka_unit_test(pool_gives_each_free_item_once_and_in_order),
        cmocka_unit_test(names_keep_their_numbers),
        cmocka_unit_test(users_text_stays_text),
        cmocka_unit_test(only_a_lack_of_memory_sets_its_flag),
        cmocka_unit_test(pipeline_keeps_order_and_ends_at_the_earliest_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
