// A VCD is words between any white space, but every simulator puts one change on a line. Where
// vector operations show that to hold, a line costs one look-up of its last two characters. The
// rest is read word by word.
#include "formats/waves/vcd_changes.h"

#include <sys/param.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    STRETCH = 64,
    SHORT_TEXT = 8 << 10,
    WIDTH_SHIFT = 32, // in a value of the filter's map
    USES_SHIFT = 48,
};

struct scan {
    const struct vcd_filter *filter;
    unsigned uses;
    struct vcd_place place;
    bool has_ended;
    struct batch *batch;
};

struct text vcd_next_word(struct text *text)
{
    const char *at = text->start, *end = text_end(*text);
    while (at < end && vcd_is_space(*at))
        at++;
    const char *start = at;
    while (at < end && !vcd_is_space(*at))
        at++;
    *text = text_between(at, end);
    return text_between(start, at);
}

uint64_t vcd_code_of(struct text word)
{
    uint64_t code = 0;
    for (size_t i = 0; i < word.length; i++)
        code = i < sizeof code ? code << 8 | (uint8_t)word.start[i]
                               : code * UINT64_C(0x9e3779b97f4a7c15) + (uint8_t)word.start[i];
    return code;
}

static inline unsigned end_of(const char *end)
{
    uint16_t two;
    memcpy(&two, end - 2, sizeof two);
    return le16toh(two);
}

static void add_ending(struct vcd_filter *filter, uint8_t before, uint8_t last, unsigned uses)
{
    filter->uses_by_end[last << 8 | before] |= (uint8_t)uses;
    filter->ending[0][before % 16] |= (uint8_t)(1 << before / 16);
    filter->ending[1][last % 16] |= (uint8_t)(1 << last / 16);
}

bool vcd_filter_add(struct vcd_filter *filter, const struct wave_wire *wire, size_t number)
{
    uint8_t last = wire->code & 0xff, before = wire->code >> 8 & 0xff;
    for (const char *c = " 01xz"; *c && !before; c++)
        add_ending(filter, (uint8_t)*c, last, wire->uses);
    add_ending(filter, before, last, wire->uses);
    // A hash does not tell how its code ends.
    if (filter->longest_code > sizeof wire->code && filter->wires.count == 0) {
        memset(filter->uses_by_end, UINT8_MAX, sizeof filter->uses_by_end);
        memset(filter->ending, UINT8_MAX, sizeof filter->ending);
    }
    return map_put(&filter->wires, wire->code,
                   number | (uint64_t)wire->width << WIDTH_SHIFT |
                       (uint64_t)wire->uses << USES_SHIFT);
}

static inline void add_word(struct batch *batch, uint32_t wire, size_t index, struct wave_word word)
{
    struct event *change = batch_add_blank(batch);
    change->kind = VCD_CHANGE;
    change->hart = wire;
    change->size = (uint8_t)index;
    change->scratch[0] = word.bits;
    change->scratch[1] = word.unknown;
}

__attribute__((noinline)) static void add_any_value(struct batch *batch, uint32_t wire,
                                                    struct text digits, uint32_t width)
{
    struct wave_value value;
    wave_value_of_digits(&value, digits, width);
    for (size_t i = 0; 64 * i < width; i++)
        add_word(batch, wire, i, value.words[i]);
}

// Reads up to 32 padded digits, if all are 0 or 1. No branch depends on their number.
typedef bool bits_reader(struct text digits, uint64_t *bits);

static inline bool read_bits_portable(struct text digits, uint64_t *bits)
{
    uint64_t binary = 0, all = 0;
#pragma GCC unroll 2
    for (int i = 0; i < 32; i += 16)
        binary |= vector_mask((byte_vector)((vector_load(digits.start + i) | 1) == '1')) << i;
#pragma GCC unroll 4
    for (int i = 0; i < 32; i += 8)
        all = all << 8 |
              (digits_load(digits.start + i, 8) & EVERY_BYTE(1)) * 0x8040201008040201 >> 56;
    *bits = all >> (32 - digits.length);
    return (size_t)__builtin_ctzll(~binary) >= digits.length;
}

static inline __attribute__((always_inline)) void
add_change(const struct scan *scan, struct text digits, uint64_t code, bits_reader *read_bits)
{
    uint64_t found = map_get(&scan->filter->wires, code), bits;
    uint32_t width = (uint16_t)(found >> WIDTH_SHIFT);
    if (!(found >> USES_SHIFT & scan->uses))
        return;
    if (width <= 64 && digits.length <= MIN(width, 32) && read_bits(digits, &bits))
        add_word(scan->batch, (uint32_t)found, 0, (struct wave_word){bits});
    else
        add_any_value(scan->batch, (uint32_t)found, digits, width);
}

static void stop(struct scan *scan, struct text word, const char *damage)
{
    struct event *event = batch_add_kind(scan->batch, damage ? VCD_DAMAGE : VCD_CUT, 0);
    event->text = word.start;
    event->source_path = damage;
    scan->has_ended = true;
}

static inline void add_time(struct scan *scan, struct text word)
{
    uint64_t time = 0;
    if (field_decimal(text_after(word, 1), &time))
        batch_add_kind(scan->batch, VCD_TIME, 0)->time = time;
    else
        stop(scan, word, "a time is not a whole number");
}

// VHDL's letters begin many a word, so the length of the code must fit too.
static bool is_scalar_change(const struct scan *scan, struct text word)
{
    return word.length > 1 &&
           (strchr("01xz", *word.start) ||
            (strchr("XZuUwWlLhH-", *word.start) && word.length <= scan->filter->longest_code + 1));
}

__attribute__((noinline)) static void take_word(struct scan *scan, struct text word)
{
    struct vcd_place *place = &scan->place;
    char first = *word.start;
    if (place->is_in_comment) {
        place->is_in_comment = !text_is(word, "$end");
    } else if (place->value.length > 0) {
        if ((*place->value.start | 0x20) == 'b')
            add_change(scan, text_after(place->value, 1), vcd_code_of(word), read_bits_portable);
        place->value.length = 0;
    } else if (first == '#') {
        add_time(scan, word);
    } else if (first == '$') {
        place->is_in_comment = text_is(word, "$comment");
        if (text_is(word, "$dumpoff"))
            batch_add_kind(scan->batch, VCD_PAUSE, 0);
    } else if (strchr("bBrRsS", first)) {
        place->value = word;
    } else if (is_scalar_change(scan, word)) {
        add_change(scan, (struct text){word.start, 1}, vcd_code_of(text_after(word, 1)),
                   read_bits_portable);
    } else {
        stop(scan, word, "this is no change of a value");
    }
}

// A file need not end in white space. Its last word is whole if no longer code can begin with it.
static void take_last_word(struct scan *scan, struct text word)
{
    bool is_code = scan->place.value.length > 0;
    if (!is_code && *word.start == '#') // a last time stamp changes nothing
        return;
    if (word.length - !is_code >= MAX(scan->filter->longest_code, 1) || text_is(word, "$end"))
        take_word(scan, word);
    else
        stop(scan, word, NULL);
}

static inline bool is_between_changes(const struct scan *scan)
{
    return !scan->has_ended && !scan->place.is_in_comment && scan->place.value.length == 0;
}

// A line with one change, or one other word. `blank` is after the value of a vector. False if the
// next line is no such line.
static inline __attribute__((always_inline)) bool take_line(struct scan *scan, struct text line,
                                                            const char *blank, bool is_change,
                                                            bits_reader *read_bits)
{
    if (!is_change) {
        if (*line.start == '#')
            add_time(scan, line);
        else
            take_word(scan, line);
        return is_between_changes(scan);
    }
    bool is_vector = blank > line.start;
    if ((*line.start | 1) == 's')
        return true;
    struct text digits = text_between(line.start + is_vector, is_vector ? blank : line.start + 1);
    struct text code = text_between(text_end(digits) + is_vector, text_end(line));
    add_change(scan, digits,
               code.length <= 8
                   ? __builtin_bswap64(digits_load(code.start, 8)) >> (64 - 8 * code.length)
                   : vcd_code_of(code),
               read_bits);
    return true;
}

// Bit n is about byte n of a stretch.
struct classes {
    uint64_t spaces, blanks;
    uint64_t vectors, scalars; // the letters that begin such a change
    uint64_t dull;             // if a line ends here, it changes no wire that is read
};

static inline struct classes classify_portable(const struct vcd_filter *filter, const char *stretch)
{
    (void)filter;
    struct classes classes = {0};
#pragma GCC unroll 4
    for (int i = 0; i < STRETCH; i += 16) {
        byte_vector bytes = vector_load(stretch + i);
        classes.spaces |= vector_mask((byte_vector)(bytes <= ' ')) << i;
        classes.blanks |= vector_mask((byte_vector)(bytes == ' ')) << i;
        classes.vectors |= vector_mask((byte_vector)((bytes == 'b') | ((bytes | 1) == 's'))) << i;
        classes.scalars |= vector_mask((byte_vector)(((bytes | 1) == '1') | ((bytes | 2) == 'z')))
                           << i;
    }
    return classes;
}

// For each of the `starts`, the next of the `stops`: the sum carries up to there.
static inline uint64_t next_stops(uint64_t starts, uint64_t stops, bool *carry)
{
    uint64_t sum;
    *carry = __builtin_add_overflow(~stops, starts | *carry, &sum);
    return sum & stops;
}

// The last of the marked bytes, or else the one that is known from earlier stretches.
static inline const char *last_of(uint64_t marks, const char *stretch, const char *earlier)
{
    const char *found = stretch + (63 ^ __builtin_clzll(marks | 1));
    return marks ? found : earlier;
}

// Takes lines as long as each has one change, and returns where it has stopped.
static inline __attribute__((always_inline)) const char *
take_lines_with(struct scan *scan, struct text text,
                struct classes (*classify)(const struct vcd_filter *, const char *),
                bits_reader *read_bits)
{
    const struct vcd_filter *filter = scan->filter;
    const char *done = text.start, *line = text.start, *blank = text.start;
    uint64_t after_end = 1, after_lone = 0;
    bool in_value = false, in_other = false;
    for (const char *at = text.start; text_end(text) - at >= STRETCH; at += STRETCH) {
        struct classes is = classify(filter, at);
        uint64_t breaks = is.spaces & ~is.blanks, fresh = breaks << 1 | after_end;
        uint64_t starts = fresh & ~is.spaces, ends = breaks & ~fresh, lone = starts | is.blanks;
        // A blank stands just after each vector's value. No line, value or code is too short.
        if (next_stops(starts & is.vectors, is.spaces, &in_value) != is.blanks ||
            (is.spaces & (lone << 1 | after_lone)))
            break;
        after_end = breaks >> 63;
        after_lone = lone >> 63;
        uint64_t others = next_stops(starts & ~(is.vectors | is.scalars), breaks, &in_other);
        uint64_t wanted = others;
        for (uint64_t rest = ends & ~is.dull; rest; rest &= rest - 1)
            wanted |= filter->uses_by_end[end_of(at + __builtin_ctzll(rest))] & scan->uses
                          ? rest & -rest
                          : 0;
        for (; wanted; wanted &= wanted - 1) {
            uint64_t bit = wanted & -wanted;
            const char *end = at + __builtin_ctzll(wanted);
            if (!take_line(scan, text_between(last_of(starts & (bit - 1), at, line), end),
                           last_of(is.blanks & (bit - 1), at, blank), !(others & bit), read_bits))
                return end;
        }
        done = last_of(ends, at, done);
        line = last_of(starts, at, line);
        blank = last_of(is.blanks, at, blank);
    }
    return done;
}

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
#define POWERS ((int64_t)UINT64_C(0x8040201008040201))

AVX2 static inline uint64_t mask_of(__m256i lanes)
{
    return (uint32_t)_mm256_movemask_epi8(lanes);
}

// The ASCII bytes that are not in a set of `vcd_filter.ending`.
AVX2 static inline uint64_t outside_of(const uint8_t set[16], __m256i bytes)
{
    __m256i rows = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set));
    __m256i high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(15));
    __m256i bit = _mm256_shuffle_epi8(_mm256_setr_epi64x(POWERS, 0, POWERS, 0), high);
    return ~mask_of(
               _mm256_cmpeq_epi8(_mm256_and_si256(_mm256_shuffle_epi8(rows, bytes), bit), bit)) &
           UINT32_MAX;
}

AVX2 static inline struct classes classify_avx2(const struct vcd_filter *filter,
                                                const char *stretch)
{
    // A byte is in a class if it equals the entry for its low four bits.
    const __m256i scalars = _mm256_broadcastsi128_si256(
        _mm_setr_epi8('0', '1', 0, 0, 0, 0, 0, 0, 'x', 0, 'z', 0, 0, 0, 0, 0));
    struct classes classes = {0};
#pragma GCC unroll 2
    for (int i = 0; i < STRETCH; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(stretch + i));
        __m256i blank = _mm256_set1_epi8(' '), odd = _mm256_or_si256(bytes, _mm256_set1_epi8(1));
        classes.spaces |= mask_of(_mm256_cmpeq_epi8(_mm256_min_epu8(bytes, blank), bytes)) << i;
        classes.blanks |= mask_of(_mm256_cmpeq_epi8(bytes, blank)) << i;
        classes.vectors |= mask_of(_mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('b')),
                                                   _mm256_cmpeq_epi8(odd, _mm256_set1_epi8('s'))))
                           << i;
        classes.scalars |= mask_of(_mm256_cmpeq_epi8(bytes, _mm256_shuffle_epi8(scalars, bytes)))
                           << i;
        classes.dull |=
            (outside_of(filter->ending[0], bytes) << 2 | outside_of(filter->ending[1], bytes) << 1)
            << i;
    }
    return classes;
}

AVX2 static inline bool read_bits_avx2(struct text digits, uint64_t *bits)
{
    const __m256i backwards = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0));
    __m256i bytes = _mm256_loadu_si256((const __m256i *)digits.start), one = _mm256_set1_epi8('1');
    uint64_t binary = mask_of(_mm256_cmpeq_epi8(_mm256_or_si256(bytes, _mm256_set1_epi8(1)), one));
    uint32_t halves =
        (uint32_t)mask_of(_mm256_cmpeq_epi8(_mm256_shuffle_epi8(bytes, backwards), one));
    *bits = (uint64_t)(halves << 16 | halves >> 16) >> (32 - digits.length);
    return (size_t)__builtin_ctzll(~binary) >= digits.length;
}

AVX2 FLATTEN static const char *take_lines_avx2(struct scan *scan, struct text text)
{
    return take_lines_with(scan, text, classify_avx2, read_bits_avx2);
}
#endif

// Short texts take the portable way everywhere, so that tests with small blocks compare the two.
static const char *take_lines(struct scan *scan, struct text text)
{
#if defined(__x86_64__)
    if (text.length > SHORT_TEXT && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("bmi2"))
        return take_lines_avx2(scan, text);
#endif
    return take_lines_with(scan, text, classify_portable, read_bits_portable);
}

void vcd_scan(const struct vcd_filter *filter, unsigned uses, struct vcd_place place,
              struct text text, struct batch *batch)
{
    struct scan scan = {filter, uses, place, false, batch};
    const char *next_try = text.start;
    while (!scan.has_ended) {
        if (text.start >= next_try && is_between_changes(&scan)) {
            text = text_between(take_lines(&scan, text), text_end(text));
            next_try = text.start + MIN(text.length, 16 * (size_t)STRETCH);
        }
        struct text word = vcd_next_word(&text);
        if (word.length == 0 || scan.has_ended)
            break;
        if (text.length > 0)
            take_word(&scan, word);
        else
            take_last_word(&scan, word);
    }
    if (!scan.has_ended && !is_between_changes(&scan))
        event_set_text(batch_add_kind(batch, VCD_UNFINISHED, 0), scan.place.value);
}
