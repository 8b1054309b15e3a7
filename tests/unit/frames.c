// A file of many frames gives the same bytes and the same end on any number of threads.
#include "unit.h"

#include "base/array.h"
#include "base/buffer.h"
#include "input/input.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
    FRAME_COUNT = 60,
    LARGEST_FRAME = 40 << 10,
};

struct file {
    struct buffer plain, packed;
    size_t plain_ends[FRAME_COUNT], packed_ends[FRAME_COUNT];
};

// Random bytes do not shrink, so the frames fill many pieces. Every seventh is empty.
static struct file make_file(void)
{
    struct file file = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        size_t size = i % 7 == 3 ? 0 : 1 + (seed >> 33) % LARGEST_FRAME;
        char *plain = buffer_reserve(&file.plain, size + 1);
        char *packed = buffer_reserve(&file.packed, ZSTD_compressBound(size));
        assert_true(plain && packed);
        for (size_t k = 0; k < size; k++) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            plain[k] = (char)(seed >> 56);
        }
        size_t packed_size = ZSTD_compress(packed, ZSTD_compressBound(size), plain, size, 1);
        assert_false(ZSTD_isError(packed_size));
        file.plain_ends[i] = file.plain.length += size;
        file.packed_ends[i] = file.packed.length += packed_size;
    }
    return file;
}

static void file_free(struct file *file)
{
    buffer_free(&file->plain);
    buffer_free(&file->packed);
}

enum ending {
    ENDED,
    CUT,
    FAILED,
    LEFT,
};

// Reads until the end, or until it has `limit` bytes, and requires those to start `plain`.
static enum ending unpack(struct text packed, size_t jobs, struct text plain, size_t limit,
                          size_t *length)
{
    int descriptor = memfd_create("frames", MFD_CLOEXEC);
    assert_int_equal(write(descriptor, packed.start, packed.length), packed.length);
    char path[32], room[10000];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    struct error error;
    struct input *input = input_open(path, &error);
    assert_non_null(input);
    input_set_jobs(input, jobs);
    enum ending ending = LEFT;
    for (*length = 0; ending == LEFT && *length < limit;) {
        size_t got = 0;
        if (!input_read(input, room, sizeof room, &got, &error))
            ending = FAILED;
        else if (got == 0)
            ending = input_was_cut(input) ? CUT : ENDED;
        assert_true(got <= plain.length - *length);
        assert_int_equal(memcmp(room, plain.start + *length, got), 0);
        *length += got;
    }
    input_close(input);
    close(descriptor);
    return ending;
}

static const size_t job_counts[] = {1, 2, 3, 8, 40};

// At least `least` bytes must come, and as many on each number of threads.
static void require_ending(const struct file *file, size_t packed_length, enum ending expected,
                           size_t least)
{
    struct text packed = {file->packed.bytes, packed_length};
    size_t alone = 0, length;
    for (size_t i = 0; i < COUNT_OF(job_counts); i++) {
        assert_int_equal(
            unpack(packed, job_counts[i], buffer_text(&file->plain), SIZE_MAX, &length), expected);
        alone = i == 0 ? length : alone;
        assert_true(length >= least);
        assert_int_equal(length, alone);
    }
}

TEST(whole)
{
    struct file file = make_file();
    require_ending(&file, file.packed.length, ENDED, file.plain.length);
    file_free(&file);
}

TEST(cut_inside_a_frame)
{
    struct file file = make_file();
    require_ending(&file, file.packed_ends[40] - 5, CUT, file.plain_ends[39]);
    file_free(&file);
}

TEST(damaged_frame)
{
    struct file file = make_file();
    file.packed.bytes[file.packed_ends[29]] ^= 1; // the next one's magic number
    require_ending(&file, file.packed.length, FAILED, file.plain_ends[29]);
    file_free(&file);
}

TEST(closed_while_threads_work)
{
    struct file file = make_file();
    for (size_t i = 0, length; i < FRAME_COUNT / 2; i++) {
        assert_int_equal(unpack(buffer_text(&file.packed), job_counts[i % COUNT_OF(job_counts)],
                                buffer_text(&file.plain), file.plain_ends[i] + 1, &length),
                         LEFT);
    }
    file_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole),
        cmocka_unit_test(cut_inside_a_frame),
        cmocka_unit_test(damaged_frame),
        cmocka_unit_test(closed_while_threads_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
