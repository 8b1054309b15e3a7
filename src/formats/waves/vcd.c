// Value change dumps (IEEE 1364, section 18): the header, and the changes in order of time.
#include "formats/waves/sampler.h"
#include "formats/waves/vcd_changes.h"
#include "trace/blocks.h"

#include <sys/param.h>

enum {
    CHUNK = 128 << 10,
    MAX_HEADER = 1 << 30,
};

struct vcd {
    uint64_t header_length;
    struct vcd_filter filter;
    char apart[128]; // every thread reads the above, and `resolve` writes the rest
    struct wave_sampler sampler;
    struct vcd_place place;
    struct buffer value; // that of `place`
};

extern const struct format vcd_format;

static struct text without_byte_order_mark(struct text text)
{
    text_take(&text, "\xef\xbb\xbf");
    return text;
}

static size_t detect(const struct line_index *head)
{
    static const char *const keywords[] = {"$date",  "$version", "$timescale",
                                           "$scope", "$comment", "$var"};
    struct text rest = without_byte_order_mark(head->block), first = vcd_next_word(&rest);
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
    while ((word = vcd_next_word(text)).length > 0 && !text_is(word, "$end"))
        ;
    *words = text_between(start, word.start);
    return word.length > 0;
}

// "wire 32 % pc [31:0]"
static bool declare(struct vcd *vcd, struct wave_signals *signals, struct text words,
                    const char *file, struct error *error)
{
    const struct text all = words;
    struct text type = vcd_next_word(&words), digits = vcd_next_word(&words),
                code = vcd_next_word(&words);
    uint64_t width;
    struct text name = vcd_next_word(&words), range = vcd_next_word(&words);
    if (!text_take_decimal(&digits, &width) || digits.length > 0 || name.length == 0)
        return error_set(error, "%s: '$var%.*s' lacks its width, code or name", file,
                         (int)MIN(all.length, 80), all.start);
    if (text_is(type, "real") || text_is(type, "string"))
        width = 0;
    vcd->filter.longest_code = MAX(vcd->filter.longest_code, code.length);
    name = range.length > 0 ? text_between(name.start, text_end(range)) : name;
    return wave_signals_add(signals, name, width, vcd_code_of(code), file, error);
}

// "1ns", or "100 ps"
static void take_timescale(struct reader *reader, struct text words)
{
    static const char *const units[] = {"s", "ms", "us", "ns", "ps", "fs"};
    struct text unit = vcd_next_word(&words);
    if (!text_take(&unit, "1"))
        return;
    int zeros = text_take(&unit, "00") ? 2 : text_take(&unit, "0");
    unit = unit.length > 0 ? unit : vcd_next_word(&words);
    for (int i = 0; i < (int)COUNT_OF(units); i++) {
        if (text_is_ignoring_case(unit, units[i]))
            wave_set_tick(reader, zeros - 3 * i);
    }
}

// Takes the whole commands at the front of `rest`, up to the end of the header.
static bool take_header(struct reader *reader, struct wave_signals *signals, struct text *rest,
                        bool *has_ended, struct error *error)
{
    for (struct text after = *rest, words; !*has_ended; *rest = after) {
        struct text keyword = vcd_next_word(&after);
        // "$end" is a possible code, and so ends a $var only after the code.
        struct text body = after;
        for (int i = 0; i < 3 && text_is(keyword, "$var"); i++)
            vcd_next_word(&after);
        if (!take_command(&after, &words))
            return true;
        words = text_between(body.start, text_end(words));
        bool done = true;
        if (text_is(keyword, "$var")) {
            done = declare(reader->state, signals, words, reader->name, error);
        } else if (text_is(keyword, "$scope")) {
            vcd_next_word(&words);
            done = wave_signals_enter(signals, vcd_next_word(&words), error);
        } else if (text_is(keyword, "$upscope")) {
            wave_signals_leave(signals);
        } else if (text_is(keyword, "$timescale")) {
            take_timescale(reader, words);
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
        struct text rest = without_byte_order_mark(text_after(head, vcd->header_length));
        if (!take_header(reader, signals, &rest, &has_ended, error))
            return false;
        vcd->header_length = (uint64_t)(rest.start - head.start);
        if (!has_ended && head.length < size)
            return error_set(error, "%s: it is cut short at byte %zu, before $enddefinitions",
                             reader->name, head.length);
    }
    return true;
}

static bool make_filter(struct vcd *vcd)
{
    for (size_t i = 0; i < vcd->sampler.wires.count; i++) {
        if (!vcd_filter_add(&vcd->filter, vcd->sampler.wires.items[i], i))
            return false;
    }
    return true;
}

// At a line's end if there is one, since a vector's code is on the line of its value.
static size_t split(const struct reader *reader, struct text bytes)
{
    (void)reader;
    const char *line_end = memrchr(bytes.start, '\n', bytes.length);
    if (line_end)
        return (size_t)(line_end + 1 - bytes.start);
    while (bytes.length > 0 && !vcd_is_space(text_end(bytes)[-1]))
        bytes.length--;
    return bytes.length;
}

static void scan(const struct reader *reader, struct vcd_place place, struct batch *batch)
{
    const struct vcd *vcd = reader->state;
    uint64_t header = vcd->header_length - MIN(vcd->header_length, batch->offset);
    vcd_scan(&vcd->filter, wave_uses_of(reader), place,
             text_after(batch->block, MIN(header, batch->block.length)), batch);
}

// Few blocks begin within a comment or a change. `resolve` scans those again.
static void parse(const struct reader *reader, struct batch *batch)
{
    scan(reader, (struct vcd_place){0}, batch);
}

static bool keep_place(struct vcd *vcd, struct text value)
{
    if (value.start != vcd->value.bytes) {
        vcd->value.length = 0;
        buffer_add_text(&vcd->value, value);
        buffer_add_repeated(&vcd->value, ' ', LINES_PADDING);
    }
    vcd->place = (struct vcd_place){value.length == 0, {vcd->value.bytes, value.length}};
    return !vcd->value.failed;
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct vcd *vcd = reader->state;
    struct wave_sampler *sampler = &vcd->sampler;
    if (vcd->place.is_in_comment || vcd->place.value.length > 0) {
        batch->events.count = 0;
        scan(reader, vcd->place, batch);
        vcd->place = (struct vcd_place){0};
    }
    struct events parsed = batch_take_events(batch);
    for (size_t i = 0; i < parsed.count; i++) {
        const struct event *event = &parsed.items[i];
        if (event->kind == VCD_CHANGE) {
            wave_change(sampler, sampler->wires.items[event->hart])->words[event->size] =
                (struct wave_word){event->scratch[0], event->scratch[1]};
        } else if (event->kind == VCD_TIME) {
            if (event->time != sampler->time)
                wave_move_to(sampler, event->time, batch);
        } else if (event->kind == VCD_PAUSE) {
            wave_pause(sampler, batch);
        } else if (event->kind == VCD_DAMAGE) {
            batch->damage = event->source_path;
            batch->damage_at = event->text;
        } else {
            batch->is_cut = batch->is_last;
            if (event->kind == VCD_UNFINISHED && !keep_place(vcd, event_text(event)))
                return error_no_memory(error);
        }
    }
    if (batch->is_last || batch->damage)
        wave_move_to(sampler, sampler->time, batch);
    return true;
}

// The file is about to be refused, so this may use up its input.
static void survey(struct reader *reader)
{
    struct vcd *vcd = reader->state;
    struct blocks blocks = {
        .input = reader->input, .format = &vcd_format, .reader = reader, .block_size = CHUNK};
    struct batch batch = {0};
    bool has_room = make_filter(vcd);
    while (has_room && !batch.is_last && !batch.damage &&
           !wave_survey_is_over(&vcd->sampler.survey)) {
        batch_reset(&batch);
        if ((has_room = blocks_next(&blocks, &batch))) {
            parse(reader, &batch);
            has_room = resolve(reader, &batch, &(struct error){0}) && !batch.out_of_memory;
        }
    }
    vcd->sampler.survey.failed |= !has_room;
    buffer_free(&blocks.carry);
    batch_free(&batch);
}

static bool open_vcd(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    struct vcd *vcd = reader->state = calloc(1, sizeof *vcd);
    struct wave_signals signals = {0};
    struct wave_source source = {&vcd_format, survey};
    bool done = (vcd || error_no_memory(error)) && read_header(reader, &signals, error) &&
                wave_sampler_start(&vcd->sampler, reader, &signals, source, error) &&
                (make_filter(vcd) || error_no_memory(error));
    wave_signals_free(&signals);
    return done;
}

static void close_vcd(struct reader *reader)
{
    struct vcd *vcd = reader->state;
    if (!vcd)
        return;
    wave_sampler_free(&vcd->sampler);
    map_free(&vcd->filter.wires);
    buffer_free(&vcd->value);
    free(vcd);
}

const struct format vcd_format = {
    .name = "vcd",
    .summary = "a waveform with RVFI, or with signals that you name",
    .supplies = PORT_SUPPLIES,
    .options = wave_options,
    .parses_rest = true,
    .detect = detect,
    .open = open_vcd,
    .close = close_vcd,
    .split = split,
    .parse = parse,
    .resolve = resolve,
};
