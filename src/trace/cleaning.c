#include "trace/cleaning.h"

#include "trace/damaged_line.h"
#include "trace/escapes.h"

#include <sys/param.h>

enum {
    RECORD_LIKENESS = 8, // a line that starts like a record for so many bytes was one
};

struct line_state {
    struct text text;
    uint32_t console_length; // to be removed from its front
    bool is_skipped;         // as it is
    bool is_hidden;          // from the reader, so that it counts as skipped
};

// A batch's own storage.
struct cleaning {
    struct buffer stripped, repaired;
    struct line_index repaired_lines;
    ARRAY(struct line_state) lines; // those of the look-back, then the block's
    size_t earlier_count;
    struct line_index earlier_as_read, earlier;
    struct buffer earlier_stripped;
    struct batch probe;
    struct buffer probed;
};

void cleaning_free(struct cleaning *cleaning)
{
    if (!cleaning)
        return;
    buffer_free(&cleaning->stripped);
    buffer_free(&cleaning->repaired);
    line_index_free(&cleaning->repaired_lines);
    free(cleaning->lines.items);
    line_index_free(&cleaning->earlier_as_read);
    line_index_free(&cleaning->earlier);
    buffer_free(&cleaning->earlier_stripped);
    batch_free(&cleaning->probe);
    buffer_free(&cleaning->probed);
    free(cleaning);
}

// True for an escape or a NUL, as a crash or a serial port leaves.
static bool has_noise(struct text text)
{
    return memchr(text.start, '\033', text.length) || memchr(text.start, '\0', text.length);
}

static char *strip_noisy_lines(const struct line_index *lines, const struct prefix *prefix,
                               char *copy)
{
    for (size_t i = 0; i < lines->ends.count; i++) {
        struct text line = text_between(copy, escapes_strip(copy, line_index_get(lines, i)));
        size_t length = prefix_length_in(prefix, line);
        if (length > 0)
            memmove(copy, copy + length, line.length - length);
        copy += line.length - length;
        *copy = '\n';
        copy += lines->ends.items[i] < lines->block.length;
    }
    return copy;
}

static bool pad_and_index(struct buffer *copy, bool portable, struct line_index *index)
{
    size_t length = copy->length;
    buffer_add_repeated(copy, '\0', LINES_PADDING);
    return !copy->failed && line_index_build(index, (struct text){copy->bytes, length}, portable);
}

bool clean_lines(const struct line_index *lines, const struct prefix *prefix, bool portable,
                 struct buffer *copy, struct line_index *index)
{
    copy->length = 0;
    char *start = buffer_reserve(copy, lines->block.length + LINES_PADDING);
    if (!start)
        return false;
    char *end = memchr(lines->block.start, '\033', lines->block.length)
                    ? strip_noisy_lines(lines, prefix, start)
                    : prefix_strip_lines(prefix, lines, start);
    copy->length = (size_t)(end - start);
    return pad_and_index(copy, portable, index);
}

// The number of the line that holds a skipped event's text; the search starts at `number`.
static size_t line_of(const struct line_index *lines, const struct event *event, size_t number)
{
    while (number + 1 < lines->ends.count &&
           lines->block.start + lines->ends.items[number] < event->text)
        number++;
    return number;
}

static bool starts_with_decimal(struct text line)
{
    text_take_blanks(&line);
    return line.length > 0 && is_digit(line.start[0]) && !text_starts_with(line, "0x");
}

static bool starts_with_word(struct text line)
{
    struct text word;
    if (!text_take_word(&line, &word) || is_digit(word.start[0]))
        return false;
    return !(text_take_hex(&word, &(uint64_t){0}) && word.length == 0);
}

static void add_model(struct cleaner *cleaner, struct text line)
{
    if (cleaner->reader->supplies & (CONTENT_TIME | CONTENT_CYCLES) && starts_with_decimal(line)) {
        cleaner->has_leading_times = true;
        cleaner->indents_times |= is_blank(line.start[0]);
    }
    if (cleaner->model_count == CLEANING_MAX_MODELS)
        return;
    struct shape shape = shape_of(line);
    for (size_t i = 0; i < cleaner->model_count; i++) {
        if (shape_equals(&shape, &cleaner->models[i]))
            return;
    }
    if (!starts_with_word(line))
        return;
    cleaner->models[cleaner->model_count++] = shape;
    cleaner->starts_model[(uint8_t)shape.bytes[0]] = true;
}

bool cleaner_open(struct cleaner *cleaner, const struct line_index *head)
{
    if (cleaner->format->is_bare)
        return true;
    struct batch batch = {.block = head->block, .lines = *head};
    cleaner->format->parse(cleaner->reader, &batch);
    size_t number = 0;
    for (size_t i = 0, skipped = 0; i < batch.events.count; i++) {
        if (!(batch.events.items[i].flags & IS_UNPARSED))
            continue;
        skipped = line_of(head, &batch.events.items[i], skipped);
        while (number < skipped)
            add_model(cleaner, line_index_get(head, number++));
        // What follows the start of a record may be its second half.
        number = skipped + 1 + starts_with_decimal(line_index_get(head, skipped));
    }
    while (number < head->ends.count)
        add_model(cleaner, line_index_get(head, number++));
    batch.lines = (struct line_index){0};
    batch_free(&batch);
    return !batch.out_of_memory;
}

// Whether the reader takes this as a line. A lack of memory is left in the probe.
static bool is_accepted(const struct cleaner *cleaner, struct cleaning *cleaning, struct text line)
{
    if (has_noise(line))
        return false;
    struct batch *probe = &cleaning->probe;
    batch_reset(probe);
    cleaning->probed.length = 0;
    buffer_add_text(&cleaning->probed, line);
    buffer_add_char(&cleaning->probed, '\n');
    if (!pad_and_index(&cleaning->probed, cleaner->portable, &probe->lines)) {
        probe->out_of_memory = true;
        return false;
    }
    probe->block = probe->lines.block;
    cleaner->format->parse(cleaner->reader, probe);
    return probe->unparsed_count == 0 && !probe->damage;
}

// The shapes of the records among the lines before one.
struct neighbours {
    struct shape shapes[CLEANING_LOOK_BACK];
    size_t count;
    bool has_unindented;
};

static struct neighbours neighbours_of(const struct cleaning *cleaning, size_t number)
{
    struct neighbours found = {0};
    for (size_t i = number - MIN(number, CLEANING_LOOK_BACK); i < number; i++) {
        const struct line_state *line = &cleaning->lines.items[i];
        if (line->is_skipped || text_trim(line->text).length == 0)
            continue;
        found.shapes[found.count++] = shape_of(line->text);
        found.has_unindented |= !is_blank(line->text.start[0]);
    }
    return found;
}

static size_t likeness(const struct cleaner *cleaner, const struct neighbours *neighbours,
                       struct shape shape)
{
    size_t near = shape_likeness(&shape, neighbours->shapes, neighbours->count);
    size_t far = shape_likeness(&shape, cleaner->models, cleaner->model_count);
    return MAX(near, far);
}

// The length of the console text before a record, or 0. The record must look just like another,
// because the end of a line often parses too, with other values.
static size_t find_record(const struct cleaner *cleaner, struct cleaning *cleaning, size_t number)
{
    struct text whole = cleaning->lines.items[number].text, line = text_trim(whole);
    struct neighbours neighbours = neighbours_of(cleaning, number);
    if (likeness(cleaner, &neighbours, shape_at(line)) >= RECORD_LIKENESS / 2)
        return 0;
    bool starts_shape[COUNT_OF(cleaner->starts_model)];
    memcpy(starts_shape, cleaner->starts_model, sizeof starts_shape);
    for (size_t i = 0; i < neighbours.count; i++)
        starts_shape[(uint8_t)neighbours.shapes[i].bytes[0]] = true;
    for (size_t at = 1; at < line.length; at++) {
        char first = line.start[at];
        // Digits before a number may be its own.
        if (!starts_shape[hex_digit(first) >= 0 ? '0' : (uint8_t)first] ||
            (is_digit(first) && (is_digit(line.start[0]) || is_digit(line.start[at - 1]))) ||
            likeness(cleaner, &neighbours, shape_at(text_after(line, at))) < SHAPE_LENGTH)
            continue;
        // Each try costs a parse of the rest, so there is only one.
        const char *start = line.start + at;
        // A time stamp has long numbers too, but also colons.
        struct text before = {line.start, at};
        if (line_may_be_record(before) && !text_find(before, ":"))
            return 0;
        return is_accepted(cleaner, cleaning, text_between(start, text_end(whole)))
                   ? (size_t)(start - whole.start)
                   : 0;
    }
    return 0;
}

// As "17.5Hello" does.
static bool starts_with_broken_number(struct text line)
{
    uint64_t unused;
    if (line.length == 0 || !is_digit(line.start[0]) || !text_take_address(&line, &unused))
        return false;
    if (text_take(&line, "."))
        text_take_decimal(&line, &unused);
    return line.length > 0 && (line.start[0] | 0x20) >= 'a' && (line.start[0] | 0x20) <= 'z';
}

static size_t indentation_of(struct text line)
{
    return (size_t)(text_trim(line).start - line.start);
}

// Whether `second` is what is left of a record whose first number, or part of it, is in `first`.
static bool lacks_first_number(const struct cleaner *cleaner, const struct neighbours *neighbours,
                               struct text first, struct text second)
{
    size_t second_likeness = likeness(cleaner, neighbours, shape_of(second));
    bool has_time = cleaner->has_leading_times && starts_with_decimal(first);
    if (has_time && !starts_with_decimal(second) &&
        (second_likeness < RECORD_LIKENESS ||
         likeness(cleaner, neighbours, shape_of(first)) >= RECORD_LIKENESS))
        return true;
    bool is_broken = starts_with_broken_number(text_trim(first));
    if (is_blank(second.start[0]))
        return is_broken && indentation_of(second) < indentation_of(first) &&
               second_likeness < RECORD_LIKENESS;
    return (is_broken && second_likeness < SHAPE_LENGTH) ||
           (is_blank(first.start[0]) && !neighbours->has_unindented &&
            (is_broken || (has_time && cleaner->indents_times)));
}

// For the line after a skipped one: whether it looks more like a record with the start of that one
// before it.
static bool is_second_half(const struct cleaner *cleaner, const struct cleaning *cleaning,
                           size_t number)
{
    struct text first = cleaning->lines.items[number - 1].text;
    struct text second = cleaning->lines.items[number].text;
    struct neighbours neighbours = neighbours_of(cleaning, number);
    if (text_trim(second).length == 0)
        return false;
    if (lacks_first_number(cleaner, &neighbours, first, second))
        return true;
    first = text_trim(first);
    size_t to_beat = likeness(cleaner, &neighbours, shape_of(second));
    for (size_t kept = 1; kept < MIN(first.length, SHAPE_LENGTH); kept++) {
        char joined[2 * SHAPE_LENGTH] = {0};
        size_t added = MIN(second.length, SHAPE_LENGTH);
        memcpy(mempcpy(joined, first.start, kept), second.start, added);
        struct shape shape = shape_at((struct text){joined, kept + added});
        if (shape_likeness(&shape, neighbours.shapes, neighbours.count) > MAX(kept + 1, to_beat))
            return true;
    }
    return false;
}

// Indexes the lines before the block, cleaned as the block's own are.
static bool index_earlier_lines(const struct cleaner *cleaner, const struct batch *batch,
                                struct text as_read)
{
    struct cleaning *cleaning = batch->cleaning;
    struct text earlier = {as_read.start - batch->look_back, batch->look_back};
    return line_index_build(&cleaning->earlier_as_read, earlier, cleaner->portable) &&
           clean_lines(&cleaning->earlier_as_read, &cleaner->prefix, cleaner->portable,
                       &cleaning->earlier_stripped, &cleaning->earlier);
}

static bool follows_skipped_line(const struct cleaner *cleaner, struct cleaning *cleaning)
{
    size_t count = cleaning->earlier.ends.count;
    return count > 0 &&
           !is_accepted(cleaner, cleaning, line_index_get(&cleaning->earlier, count - 1));
}

static bool list_lines(const struct cleaner *cleaner, const struct batch *batch, bool is_noisy)
{
    struct cleaning *cleaning = batch->cleaning;
    size_t earlier = cleaning->earlier_count = cleaning->earlier.ends.count;
    cleaning->lines.count = 0;
    if (!array_reserve(&cleaning->lines, earlier + batch->lines.ends.count))
        return false;
    struct line_state *lines = cleaning->lines.items;
    cleaning->lines.count = earlier + batch->lines.ends.count;
    for (size_t i = 0; i < earlier; i++) {
        struct text text = line_index_get(&cleaning->earlier, i);
        lines[i] = (struct line_state){text, .is_skipped = !is_accepted(cleaner, cleaning, text)};
    }
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text text = line_index_get(&batch->lines, i);
        // A reader might pass over a field that has noise, and so lose part of a record.
        bool is_hidden = is_noisy && has_noise(text);
        lines[earlier + i] = (struct line_state){text, 0, is_hidden, is_hidden};
    }
    for (size_t i = 0, number = 0; i < batch->events.count; i++) {
        if (batch->events.items[i].flags & IS_UNPARSED) {
            number = line_of(&batch->lines, &batch->events.items[i], number);
            lines[earlier + number].is_skipped = true;
        }
    }
    return true;
}

// Returns whether any line is to change.
static bool plan_repairs(const struct cleaner *cleaner, const struct batch *batch)
{
    struct cleaning *cleaning = batch->cleaning;
    bool has_changes = false;
    for (size_t i = cleaning->earlier_count; i < cleaning->lines.count; i++) {
        struct line_state *line = &cleaning->lines.items[i];
        if (!line->is_skipped) {
            line->is_hidden = i > 0 && line[-1].is_skipped && is_second_half(cleaner, cleaning, i);
        } else if (!line->is_hidden && !cleaner->format->is_bare &&
                   !batch_line_is_cut(batch, line->text)) {
            line->console_length = (uint32_t)find_record(cleaner, cleaning, i);
        }
        has_changes |= line->is_hidden || line->console_length > 0;
    }
    return has_changes;
}

// Makes `index` the batch's lines, and keeps those that were read.
static void replace_lines(struct batch *batch, struct line_index *index)
{
    struct line_index *kept = batch->original.ends.count > 0 ? index : &batch->original;
    struct line_index old = batch->lines, spare = *kept;
    batch->lines = *index;
    *index = spare;
    *kept = old;
    batch->block = batch->lines.block;
}

static bool parse_repaired(const struct cleaner *cleaner, struct batch *batch)
{
    struct cleaning *cleaning = batch->cleaning;
    const struct line_state *lines = cleaning->lines.items + cleaning->earlier_count;
    struct buffer *copy = &cleaning->repaired;
    copy->length = 0;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        if (lines[i].is_hidden)
            buffer_add_repeated(copy, '\0', lines[i].text.length);
        else
            buffer_add_text(copy, text_after(lines[i].text, lines[i].console_length));
        if (batch->lines.ends.items[i] < batch->block.length)
            buffer_add_char(copy, '\n');
    }
    if (!pad_and_index(copy, cleaner->portable, &cleaning->repaired_lines))
        return false;
    replace_lines(batch, &cleaning->repaired_lines);
    batch_forget_events(batch);
    cleaner->format->parse(cleaner->reader, batch);
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        if (lines[i].is_hidden)
            memcpy((char *)line_index_get(&batch->lines, i).start, lines[i].text.start,
                   lines[i].text.length);
    }
    return true;
}

static void mark_damage(const struct cleaner *cleaner, struct batch *batch)
{
    const struct cleaning *cleaning = batch->cleaning;
    for (size_t i = 0, number = 0; i < batch->events.count; i++) {
        struct event *event = &batch->events.items[i];
        if (!(event->flags & IS_UNPARSED))
            continue;
        number = line_of(&batch->lines, event, number);
        const struct line_state *line = &cleaning->lines.items[cleaning->earlier_count + number];
        struct neighbours neighbours = neighbours_of(cleaning, cleaning->earlier_count + number);
        if (line->is_hidden || line_may_be_record(line->text) ||
            likeness(cleaner, &neighbours, shape_of(line->text)) >= RECORD_LIKENESS)
            event->flags |= IS_DAMAGED;
    }
}

bool cleaner_parse(const struct cleaner *cleaner, struct batch *batch)
{
    struct text as_read = batch->block;
    if ((!batch->cleaning && !(batch->cleaning = calloc(1, sizeof *batch->cleaning))) ||
        !(cleaner->format->reads_columns ? line_index_build_ends : line_index_build)(
            &batch->lines, as_read, cleaner->portable))
        return false;
    struct cleaning *cleaning = batch->cleaning;
    bool is_noisy = batch->lines.has_noise;
    if (is_noisy || cleaner->prefix.length > 0) {
        if (!clean_lines(&batch->lines, &cleaner->prefix, cleaner->portable, &cleaning->stripped,
                         &cleaning->repaired_lines))
            return false;
        replace_lines(batch, &cleaning->repaired_lines);
        is_noisy = is_noisy && batch->lines.has_noise;
    }
    cleaner->format->parse(cleaner->reader, batch);
    if (!index_earlier_lines(cleaner, batch, as_read))
        return false;
    if (batch->unparsed_count > 0 || is_noisy || follows_skipped_line(cleaner, cleaning)) {
        if (!list_lines(cleaner, batch, is_noisy) ||
            (plan_repairs(cleaner, batch) && !parse_repaired(cleaner, batch)))
            return false;
        mark_damage(cleaner, batch);
    }
    return !cleaning->probe.out_of_memory;
}
