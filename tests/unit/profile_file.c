// A pprof file of ours is read whole or not at all.
#include "analysis/merge/profile_file.h"
#include "unit.h"

// Bytes at the front and back are all tried, and a share of the many between.
enum {
    EDGE = 100,
    STRIDE = 211,
};

static struct buffer unpack(const char *path)
{
    struct error error;
    struct input *input = input_open(path, &error);
    struct text all = {0};
    assert_true(input && input_peek(input, 1 << 20, &all, &error));
    struct buffer bytes = {0};
    buffer_add_text(&bytes, all);
    input_close(input);
    return bytes;
}

static bool is_read(struct text bytes)
{
    struct error error;
    struct input *input = input_open_memory("part", bytes, &error);
    struct saved_profile saved = {0};
    bool done = profile_file_read(&saved, input, &error);
    assert_true(done || text_starts_with(text_of(error.message), "part: byte "));
    saved_profile_free(&saved);
    input_close(input);
    return done;
}

TEST(cuts_and_flipped_bits_are_refused)
{
    struct buffer file = unpack("tests/data/pprof/version-1.pb.gz");
    uint64_t seed = 1;
    assert_true(is_read(buffer_text(&file)));
    for (size_t at = 0; at < file.length;
         at += at < EDGE || at + STRIDE + EDGE > file.length ? 1 : STRIDE) {
        assert_false(is_read((struct text){file.bytes, at}));
        uint8_t *byte = (uint8_t *)file.bytes + at, bit = (uint8_t)(1 << next_random(&seed) % 8);
        *byte ^= bit;
        assert_false(is_read(buffer_text(&file)));
        *byte ^= bit;
    }
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cuts_and_flipped_bits_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
