// A VCD is words between any white space, but every simulator puts one change on a line. Where
// vector operations show that to hold, a line costs one look-up of its last two characters. The
// rest is read word by word.
#include "formats/waves/vcd_changes.h"

#include <sys/param.h>

enum {
    STRETCH = 64,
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

bool vcd_filter_add(struct vcd_filter *filter, const struct wave_wire *wire, size_t number)
{
    uint8_t last = wire->code & 0xff, before = wire->code >> 8 & 0xff;
    for (const char *c = " 01xz"; *c && !before; c++)
        filter->uses_by_end[last << 8 | *c] |= wire->uses;
    filter->uses_by_end[last << 8 | before] |= wire->uses;
    // A hash does not tell how its code ends.
    if (filter->longest_code > sizeof wire->code && filter->wires.count == 0)
        memset(filter->uses_by_end, UINT8_MAX, sizeof filter->uses_by_end);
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

// Up to 32 padded digits, if all are 0 or 1. No branch depends on their number.
static inline bool read_bits(struct text digits, uint64_t *bits)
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

static inline void add_change(const struct scan *scan, struct text digits, uint64_t code)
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
    uint64_t time;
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
            add_change(scan, text_after(place->value, 1), vcd_code_of(word));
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
        add_change(scan, (struct text){word.start, 1}, vcd_code_of(text_after(word, 1)));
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
static inline bool take_line(struct scan *scan, struct text line, const char *blank, bool is_change)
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
                   : vcd_code_of(code));
    return true;
}

// Bit n is about byte n of a stretch.
struct classes {
    uint64_t spaces, blanks;
    uint64_t vectors, scalars; // the letters that begin such a change
};

static inline struct classes classify(const char *stretch)
{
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
static inline const char *take_lines(struct scan *scan, struct text text)
{
    const uint8_t *uses_by_end = scan->filter->uses_by_end;
    const char *done = text.start, *line = text.start, *blank = text.start;
    uint64_t after_end = 1, after_lone = 0;
    bool in_value = false, in_other = false;
    for (const char *at = text.start; text_end(text) - at >= STRETCH; at += STRETCH) {
        struct classes is = classify(at);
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
        for (uint64_t rest = ends; rest; rest &= rest - 1)
            wanted |=
                uses_by_end[end_of(at + __builtin_ctzll(rest))] & scan->uses ? rest & -rest : 0;
        for (; wanted; wanted &= wanted - 1) {
            uint64_t bit = wanted & -wanted;
            const char *end = at + __builtin_ctzll(wanted);
            if (!take_line(scan, text_between(last_of(starts & (bit - 1), at, line), end),
                           last_of(is.blanks & (bit - 1), at, blank), !(others & bit)))
                return end;
        }
        done = last_of(ends, at, done);
        line = last_of(starts, at, line);
        blank = last_of(is.blanks, at, blank);
    }
    return done;
}

FLATTEN void vcd_scan(const struct vcd_filter *filter, unsigned uses, struct vcd_place place,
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
