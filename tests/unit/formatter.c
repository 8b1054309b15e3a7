// CoreSight frames give each source's bytes back, from any alignment and in pieces of any size.
#include "unit.h"

#include "formats/coresight/formatter.h"

enum {
    FRAME_COUNT = 600,
    FIRST = 0x10,
    SECOND = 0x22,
};

struct capture {
    struct buffer bytes, streams[FORMATTER_ID_COUNT];
    uint64_t seed;
    uint8_t id;
};

// Each source goes round a loop of packets, as a trace does.
static uint8_t next_data(struct capture *capture, uint8_t id)
{
    struct buffer *stream = &capture->streams[id];
    uint64_t seed = stream->length % 37 + id;
    uint8_t byte = (uint8_t)next_random(&seed);
    buffer_add_char(stream, (char)byte);
    return byte;
}

static void add_frame(struct capture *capture, bool has_half_syncs)
{
    uint8_t flags = 0;
    for (unsigned pair = 0; pair < 8; pair++) {
        uint8_t even, owner = capture->id;
        if (!owner || next_random(&capture->seed) % 12 == 0) {
            bool is_delayed = owner && pair < 7 && next_random(&capture->seed) % 2;
            capture->id = owner == FIRST ? SECOND : FIRST;
            even = (uint8_t)(capture->id << 1 | 1);
            flags |= (uint8_t)(is_delayed << pair);
            owner = is_delayed ? owner : capture->id;
        } else {
            even = next_data(capture, owner);
            flags |= (uint8_t)((even & 1) << pair);
            even &= 0xfe;
        }
        if (has_half_syncs && next_random(&capture->seed) % 9 == 0)
            buffer_add(&capture->bytes, "\xff\x7f");
        buffer_add_char(&capture->bytes, (char)even);
        buffer_add_char(&capture->bytes, (char)(pair < 7 ? next_data(capture, owner) : flags));
    }
}

static struct capture make_capture(bool has_syncs, bool has_half_syncs)
{
    struct capture capture = {.seed = 1};
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        if (has_syncs && i % 20 == 0)
            buffer_add(&capture.bytes, "\xff\xff\xff\x7f");
        add_frame(&capture, has_half_syncs);
    }
    return capture;
}

static void capture_free(struct capture *capture)
{
    buffer_free(&capture->bytes);
    for (size_t id = 0; id < FORMATTER_ID_COUNT; id++)
        buffer_free(&capture->streams[id]);
}

// Returns the number of losses.
static size_t read_in_pieces(struct text bytes, size_t size, struct capture *got)
{
    struct deformatter deformatter = {0};
    size_t losses = 0;
    while (bytes.length > 0) {
        struct text piece = {bytes.start, size < bytes.length ? size : bytes.length};
        bytes = text_after(bytes, piece.length);
        assert_true(deformatter_feed(&deformatter, piece, bytes.length == 0));
        for (struct formatter_frame frame; deformatter_next(&deformatter, &frame);) {
            losses += frame.follows_loss;
            for (size_t i = 0; i < frame.count; i++)
                buffer_add_char(&got->streams[frame.ids[i]], (char)frame.bytes[i]);
        }
    }
    deformatter_free(&deformatter);
    return losses;
}

// Each source's data ends as it should, with at most `missing` bytes less.
static void assert_tails(const struct capture *got, const struct capture *made, size_t missing)
{
    for (size_t id = 0; id < FORMATTER_ID_COUNT; id++) {
        struct text tail = buffer_text(&got->streams[id]), all = buffer_text(&made->streams[id]);
        assert_in_range(all.length - tail.length, 0, missing);
        assert_true(text_equals(tail, text_after(all, all.length - tail.length)));
    }
}

TEST(any_start_and_any_pieces)
{
    for (unsigned kind = 0; kind < 4; kind++) {
        struct capture made = make_capture(kind & 1, kind & 2);
        for (size_t start = 0; start < 20; start++) {
            struct capture got = {0};
            struct text bytes = text_after(buffer_text(&made.bytes), start);
            assert_true(formatter_is_used(bytes));
            assert_int_equal(read_in_pieces(bytes, 1 + start * start * 17, &got), 0);
            assert_tails(&got, &made, start == 0 ? 0 : 80);
            capture_free(&got);
        }
        assert_false(formatter_is_used(buffer_text(&made.streams[FIRST])));
        capture_free(&made);
    }
}

TEST(a_lost_byte_is_reported_and_frames_are_found_again)
{
    for (unsigned has_syncs = 0; has_syncs < 2; has_syncs++) {
        struct capture made = make_capture(has_syncs, false), got = {0};
        size_t lost = 5003;
        memmove(made.bytes.bytes + lost, made.bytes.bytes + lost + 1, --made.bytes.length - lost);
        assert_int_equal(read_in_pieces(buffer_text(&made.bytes), 100, &got), 1);
        struct text all = buffer_text(&made.streams[FIRST]),
                    read = buffer_text(&got.streams[FIRST]);
        assert_memory_equal(read.start, all.start, 1500);
        assert_memory_equal(text_end(read) - 1500, text_end(all) - 1500, 1500);
        capture_free(&got);
        capture_free(&made);
    }
}

TEST(a_port_may_idle_for_long_in_the_middle_of_a_frame)
{
    struct capture made = make_capture(true, false), got = {0};
    struct text bytes = buffer_text(&made.bytes);
    size_t pause = 4 + 3 * FORMATTER_FRAME_SIZE + 6;
    buffer_add_bytes(&got.bytes, bytes.start, pause);
    for (size_t i = 0; i < 10000; i++)
        buffer_add(&got.bytes, "\xff\x7f");
    buffer_add_text(&got.bytes, text_after(bytes, pause));
    assert_int_equal(read_in_pieces(buffer_text(&got.bytes), 999, &got), 0);
    assert_tails(&got, &made, 0);
    capture_free(&got);
    capture_free(&made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_start_and_any_pieces),
        cmocka_unit_test(a_lost_byte_is_reported_and_frames_are_found_again),
        cmocka_unit_test(a_port_may_idle_for_long_in_the_middle_of_a_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
