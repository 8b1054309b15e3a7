// Value change dumps (IEEE 1364, section 18). They are words between any white space, not lines.
#include "formats/waves/sampler.h"

#include <sys/param.h>

enum {
    CHUNK = 128 << 10,
    MAX_HEADER = 1 << 30,
    MAX_WORD = 16 << 20,
};

struct vcd {
    struct wave_sampler sampler;
    uint64_t unread_header; // bytes
    size_t longest_code;
    struct buffer pending; // input that has not been taken yet
    uint64_t offset;       // of `pending`
    bool is_in_comment;
};

static inline bool is_space(char c)
{
    return (uint8_t)c <= ' ';
}

static inline struct text next_word(struct text *text)
{
    const char *at = text->start, *end = text_end(*text);
    while (at < end && is_space(*at))
        at++;
    const char *start = at;
    // Eight bytes at a time: only those up to a blank borrow from their top bit.
    for (uint64_t eight; end - at >= 8; at += 8) {
        memcpy(&eight, at, sizeof eight);
        eight = le64toh(eight);
        uint64_t spaces = (eight - 0x2121212121212121) & ~eight & 0x8080808080808080;
        if (spaces) {
            at += __builtin_ctzll(spaces) / 8;
            break;
        }
    }
    while (at < end && !is_space(*at))
        at++;
    *text = text_between(at, end);
    return text_between(start, at);
}

// Exact for codes of up to nine characters, since each is one of 94.
static inline uint64_t code_of(struct text word)
{
    uint64_t code = 0;
    for (size_t i = 0; i < word.length; i++)
        code = code * 131 + (uint8_t)word.start[i];
    return code;
}

static struct text without_byte_order_mark(struct text text)
{
    text_take(&text, "\xef\xbb\xbf");
    return text;
}

static size_t detect(const struct line_index *head)
{
    static const char *const keywords[] = {"$date",  "$version", "$timescale",
                                           "$scope", "$comment", "$var"};
    struct text rest = without_byte_order_mark(head->block), first = next_word(&rest);
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (text_is(first, keywords[i]) && text_find(rest, "$end"))
            return head->ends.count + 1;
    }
    return 0;
}

// The words up to the next "$end". False if there is none.
static bool take_command(struct text *text, struct text *words)
{
    const char *start = text->start;
    struct text word;
    while ((word = next_word(text)).length > 0 && !text_is(word, "$end"))
        ;
    *words = text_between(start, word.start);
    return word.length > 0;
}

// "wire 32 % pc [31:0]"
static bool declare(struct vcd *vcd, struct wave_signals *signals, struct text words,
                    const char *file, struct error *error)
{
    struct text type = next_word(&words), digits = next_word(&words), code = next_word(&words);
    uint64_t width;
    struct text name = next_word(&words), range = next_word(&words);
    if (!text_take_decimal(&digits, &width) || digits.length > 0 || name.length == 0)
        return error_set(error, "%s: a $var lacks its width, code or name", file);
    if (text_is(type, "real") || text_is(type, "string"))
        width = 0;
    vcd->longest_code = MAX(vcd->longest_code, code.length);
    name = range.length > 0 ? text_between(name.start, text_end(range)) : name;
    return wave_signals_add(signals, name, width, code_of(code), file, error);
}

// Takes the whole commands at the front of `rest`, up to the end of the header.
static bool take_header(struct reader *reader, struct wave_signals *signals, struct text *rest,
                        bool *has_ended, struct error *error)
{
    for (struct text after = *rest, words; !*has_ended; *rest = after) {
        struct text keyword = next_word(&after);
        // "$end" is a possible code, and so ends a $var only after the code.
        struct text body = after;
        for (int i = 0; i < 3 && text_is(keyword, "$var"); i++)
            next_word(&after);
        if (!take_command(&after, &words))
            return true;
        words = text_between(body.start, text_end(words));
        bool done = true;
        if (text_is(keyword, "$var")) {
            done = declare(reader->state, signals, words, reader->name, error);
        } else if (text_is(keyword, "$scope")) {
            next_word(&words);
            done = wave_signals_enter(signals, next_word(&words), error);
        } else if (text_is(keyword, "$upscope")) {
            wave_signals_leave(signals);
        }
        if (!done)
            return false;
        *has_ended = text_is(keyword, "$enddefinitions");
    }
    return true;
}

// The header is only peeked at, since another reading of the input may be made first.
static bool read_header(struct reader *reader, struct wave_signals *signals, struct error *error)
{
    struct vcd *vcd = reader->state;
    bool has_ended = false;
    for (size_t size = CHUNK; !has_ended; size *= 2) {
        struct text head;
        if (size > MAX_HEADER)
            return error_set(error, "%s: its header is longer than the limit of %d MB",
                             reader->name, MAX_HEADER >> 20);
        if (!input_peek(reader->input, size, &head, error))
            return false;
        struct text rest = without_byte_order_mark(text_after(head, vcd->unread_header));
        if (!take_header(reader, signals, &rest, &has_ended, error))
            return false;
        vcd->unread_header = (uint64_t)(rest.start - head.start);
        if (!has_ended && head.length < size)
            return error_set(error, "%s: it is cut short at byte %zu, before $enddefinitions",
                             reader->name, head.length);
    }
    return true;
}

static bool open_vcd(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    struct vcd *vcd = reader->state = calloc(1, sizeof *vcd);
    struct wave_signals signals = {0};
    bool done = (vcd || error_no_memory(error)) && read_header(reader, &signals, error) &&
                wave_sampler_start(&vcd->sampler, reader, &signals, error);
    wave_signals_free(&signals);
    return done;
}

static void close_vcd(struct reader *reader)
{
    struct vcd *vcd = reader->state;
    if (!vcd)
        return;
    wave_sampler_free(&vcd->sampler);
    buffer_free(&vcd->pending);
    free(vcd);
}

static inline void change(struct vcd *vcd, struct text digits, struct text code)
{
    struct wave_wire *wire = map_get_pointer(&vcd->sampler.wires_by_code, code_of(code));
    if (wire)
        wave_value_of_digits(wave_change(&vcd->sampler, wire), digits, wire->width);
}

static const char *take_time(struct vcd *vcd, struct text digits, struct batch *batch)
{
    uint64_t time;
    if (!text_take_decimal(&digits, &time) || digits.length > 0)
        return "a time is not a whole number";
    if (time != vcd->sampler.time)
        wave_move_to(&vcd->sampler, time, batch);
    return NULL;
}

// Returns why the word is wrong, or NULL. `code` is the next word, for a value that needs one.
static inline const char *take_word(struct vcd *vcd, struct text word, struct text code,
                                    struct batch *batch)
{
    char first = *word.start;
    if (vcd->is_in_comment) {
        vcd->is_in_comment = !text_is(word, "$end");
    } else if (code.length > 0) {
        if ((first | 0x20) == 'b')
            change(vcd, text_after(word, 1), code);
    } else if (first == '#') {
        return take_time(vcd, text_after(word, 1), batch);
    } else if (first == '$') {
        vcd->is_in_comment = text_is(word, "$comment");
        if (text_is(word, "$dumpoff"))
            wave_pause(&vcd->sampler, batch);
    } else if (word.length > 1 && word.length - 1 <= vcd->longest_code &&
               (first == '0' || first == '1' || strchr("xXzZuUwWlLhH-", first))) {
        change(vcd, (struct text){word.start, 1}, text_after(word, 1));
    } else {
        return "this is no change of a value";
    }
    return NULL;
}

// Returns what is left, which may lack its end. A file need not end in white space, so at its end
// a word counts as whole if no longer code can begin with it.
static struct text take_words(struct vcd *vcd, struct text rest, bool is_end, struct batch *batch)
{
    while (!batch->damage) {
        struct text after = rest, word = next_word(&after), code = text_of("");
        if (word.length == 0)
            return after;
        char kind = (char)(*word.start | 0x20);
        bool needs_code = !vcd->is_in_comment && (kind == 'b' || kind == 'r' || kind == 's');
        if (needs_code)
            code = next_word(&after);
        size_t code_length = needs_code ? code.length : word.length - 1;
        if (after.length == 0 &&
            (!is_end || code_length < MAX(vcd->longest_code, 1) || *word.start == '#'))
            return text_between(word.start, after.start);
        batch->damage = take_word(vcd, word, code, batch);
        rest = batch->damage ? text_between(word.start, text_end(after)) : after;
    }
    return rest;
}

static bool read_vcd(struct reader *reader, struct batch *batch, struct error *error)
{
    struct vcd *vcd = reader->state;
    char *room = buffer_reserve(&vcd->pending, CHUNK);
    size_t got;
    if (!room)
        return error_no_memory(error);
    if (!input_read(reader->input, room, CHUNK, &got, error))
        return false;
    vcd->pending.length += got;
    struct text all = buffer_text(&vcd->pending);
    size_t skipped = MIN(vcd->unread_header, all.length);
    vcd->unread_header -= skipped;
    struct text rest = take_words(vcd, text_after(all, skipped), got == 0, batch);
    batch->offset = vcd->offset += (uint64_t)(rest.start - all.start);
    memmove(vcd->pending.bytes, rest.start, rest.length);
    vcd->pending.length = rest.length;
    if (rest.length > MAX_WORD)
        batch->damage = "a value is longer than the limit of 16 MB";
    if (got == 0 || batch->damage) {
        wave_move_to(&vcd->sampler, vcd->sampler.time, batch);
        batch->is_last = true;
        // A last time stamp changes nothing.
        batch->is_cut = !batch->damage && rest.length > 0 && *vcd->pending.bytes != '#';
    }
    return true;
}

const struct format vcd_format = {
    .name = "vcd",
    .summary = "a waveform with RVFI, or with signals that you name",
    .supplies = PORT_SUPPLIES,
    .options = wave_options,
    .detect = detect,
    .open = open_vcd,
    .close = close_vcd,
    .read = read_vcd,
};
