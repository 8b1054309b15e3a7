#include "base/lines.h"

#include <stdlib.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// What 64 bytes of text hold. Bit n is about byte n.
struct masks {
    uint64_t line_ends, blanks;
};

// Gathers the noise of the whole block: a byte is 0 once there has been any in its place.
typedef uint8_t noise_lanes __attribute__((vector_size(32)));

// 0x80 in each byte that equals c.
static inline uint64_t bytes_equal(uint64_t word, char c)
{
    word ^= EVERY_BYTE(c);
    return ~(((word & EVERY_BYTE(0x7f)) + EVERY_BYTE(0x7f)) | word) & EVERY_BYTE(0x80);
}

static inline uint64_t gather_top_bits(uint64_t word)
{
    return (word * 0x0002040810204081) >> 56;
}

static inline struct masks classify_portable(const char *bytes, noise_lanes *noise)
{
    struct masks masks = {0};
    for (int i = 0; i < 64; i += 8) {
        uint64_t word = digits_load(bytes + i, 8);
        masks.line_ends |= gather_top_bits(bytes_equal(word, '\n')) << i;
        masks.blanks |= gather_top_bits(bytes_equal(word, ' ') | bytes_equal(word, '\t')) << i;
        if (bytes_equal(word, '\033') | bytes_equal(word, '\0'))
            (*noise)[0] = 0;
    }
    return masks;
}

uint64_t blanks_find(const char *bytes)
{
#if defined(__x86_64__)
    uint64_t blanks = 0;
    for (int i = 0; i < 64; i += 16) {
        byte_vector vector = vector_load(bytes + i);
        blanks |= (uint64_t)_mm_movemask_epi8((__m128i)((vector == ' ') | (vector == '\t'))) << i;
    }
    return blanks;
#else
    return classify_portable(bytes, &(noise_lanes){0}).blanks;
#endif
}

static inline uint32_t *list_bits(uint32_t *list, uint64_t bits, size_t base)
{
    // Most stretches hold at most two line ends. Writing two regardless avoids a branch that would
    // be mispredicted on every other line.
    uint32_t *end = list + __builtin_popcountll(bits);
    do {
        for (int i = 0; i < 2; i++) {
            *list++ = (uint32_t)base + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
            bits &= bits - 1;
        }
    } while (bits);
    return end;
}

// Inline, so that each caller gets a copy compiled for its own instruction set.
static inline __attribute__((always_inline)) void
scan(struct line_index *index, struct masks (*classify)(const char *, noise_lanes *),
     bool marks_blanks)
{
    struct text block = index->block;
    uint32_t *ends = index->ends.items;
    uint64_t *blanks = index->blanks.items;
    noise_lanes noise = ~(noise_lanes){0};
    size_t offset = 0;
    for (; offset < block.length / 64 * 64; offset += 64) {
        struct masks masks = classify(block.start + offset, &noise);
        if (marks_blanks)
            *blanks++ = masks.blanks;
        ends = list_bits(ends, masks.line_ends, offset);
    }
    char rest[64];
    memset(rest, '-', sizeof rest);
    memcpy(rest, block.start + offset, block.length - offset);
    struct masks masks = classify(rest, &noise);
    if (marks_blanks) {
        blanks[0] = masks.blanks;
        blanks[1] = 0;
    }
    ends = list_bits(ends, masks.line_ends, offset);
    index->has_noise = false;
    for (size_t i = 0; i < sizeof noise; i++)
        index->has_noise |= noise[i] == 0;
    if (block.length > 0 && !text_ends_with(block, "\n"))
        *ends++ = (uint32_t)block.length;
    index->ends.count = (size_t)(ends - index->ends.items);
}

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,popcnt")))

AVX2 static inline struct masks classify_avx2(const char *bytes, noise_lanes *noise)
{
    // A byte is a blank if it equals the entry for its low four bits.
    const __m256i blank_by_nibble = _mm256_setr_epi64x(' ', '\t' << 8, ' ', '\t' << 8);
    struct masks masks = {0};
    for (int i = 0; i < 64; i += 32) {
        __m256i vector = _mm256_loadu_si256((const __m256i *)(bytes + i));
        __m256i line_ends = _mm256_cmpeq_epi8(vector, _mm256_set1_epi8('\n'));
        __m256i blanks = _mm256_cmpeq_epi8(vector, _mm256_shuffle_epi8(blank_by_nibble, vector));
        masks.line_ends |= (uint64_t)(uint32_t)_mm256_movemask_epi8(line_ends) << i;
        masks.blanks |= (uint64_t)(uint32_t)_mm256_movemask_epi8(blanks) << i;
        __m256i noisy = _mm256_min_epu8(vector, vector ^ _mm256_set1_epi8('\033'));
        *noise = (noise_lanes)_mm256_min_epu8((__m256i)*noise, noisy);
    }
    return masks;
}

AVX2 static void scan_avx2(struct line_index *index)
{
    if (index->blanks.count > 0)
        scan(index, classify_avx2, true);
    else
        scan(index, classify_avx2, false);
}
#endif

static bool build(struct line_index *index, struct text block, bool portable, size_t blank_words)
{
    index->block = block;
    index->ends.count = index->blanks.count = 0;
    // Room for the worst case costs address space only: pages that no line reaches stay untouched.
    if (!array_reserve(&index->ends, block.length + 3) ||
        !array_reserve(&index->blanks, blank_words))
        return false;
    index->blanks.count = blank_words;
#if defined(__x86_64__)
    if (!portable && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi")) {
        scan_avx2(index);
        return true;
    }
#else
    (void)portable;
#endif
    scan(index, classify_portable, blank_words > 0);
    return true;
}

bool line_index_build(struct line_index *index, struct text block, bool portable)
{
    return build(index, block, portable, block.length / 64 + 2);
}

bool line_index_build_ends(struct line_index *index, struct text block, bool portable)
{
    return build(index, block, portable, 0);
}

void line_index_free(struct line_index *index)
{
    free(index->ends.items);
    free(index->blanks.items);
}

struct text fields_find_far(const struct line_index *index, const char *from, const char *end)
{
    struct text rest = text_between(from, end), field = {end, 0};
    struct fields fields = fields_of(index, rest);
    if (fields.stops)
        return text_between(from + __builtin_ctzll(fields.starts),
                            from + __builtin_ctzll(fields.stops));
    text_take_word(&rest, &field);
    return field;
}
