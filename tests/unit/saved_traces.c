// A text trace gives the same events however it was saved, or else a message that names the cause.
#include "samples.h"

#include <ctype.h>

static void copy_line(struct buffer *saved, struct text line)
{
    buffer_add_text(saved, line);
}

// As unexpand does, but for the exact columns.
static void with_tabs(struct buffer *saved, struct text line)
{
    while (line.length > 0) {
        if (text_starts_with(line, "  ") && text_take_blanks(&line)) {
            buffer_add_char(saved, '\t');
        } else {
            buffer_add_char(saved, line.start[0]);
            line = text_after(line, 1);
        }
    }
}

static void without_tabs(struct buffer *saved, struct text line)
{
    for (size_t i = 0; i < line.length; i++) {
        bool is_tab = line.start[i] == '\t';
        buffer_add_repeated(saved, is_tab ? ' ' : line.start[i], is_tab ? 4 : 1);
    }
}

// A number has "0x" or at least four digits.
static void with_upper_case_hex(struct buffer *saved, struct text line)
{
    while (line.length > 0) {
        bool has_prefix = text_take(&line, "0x"), is_hex = true;
        size_t length = 0;
        for (; length < line.length && isalnum(line.start[length]); length++)
            is_hex &= hex_digit(line.start[length]) >= 0;
        is_hex &= has_prefix || length >= 4;
        length += length < line.length;
        buffer_add(saved, has_prefix ? "0x" : "");
        for (size_t i = 0; i < length; i++)
            buffer_add_char(saved, (char)(is_hex ? toupper(line.start[i]) : line.start[i]));
        line = text_after(line, length);
    }
}

struct saving {
    const char *name;
    const char *start, *line_start, *line_end;
    void (*add_line)(struct buffer *saved, struct text line);
    bool may_warn; // of lines that are not the trace's
};

static const struct saving savings[] = {
    {"as it is", "", "", "\n", copy_line},
    {"CRLF", "", "", "\r\n", copy_line},
    {"CRLF, converted twice", "", "", "\r\r\n", copy_line},
    {"byte-order mark", "\xef\xbb\xbf", "", "\n", copy_line},
    {"tabs", "", "", "\n", with_tabs},
    {"no tabs", "", "", "\n", without_tabs},
    {"upper-case hex", "", "", "\n", with_upper_case_hex},
    {"empty lines", "\n", "", "\n\n", copy_line},
    {"blank lines", " \r\n", "", "\r\n \t\r\n", copy_line},
    {"trailing blanks", "", "", " \t \n", copy_line},
    {"indented", "", "    ", "\n", copy_line},
    {"banner", "$ make run\nSimulator 5.2, built 2024-01-30\n", "", "\n", copy_line, true},
    {"console output", "", "", "\nround 3: sum = 17 (ok)\n", copy_line, true},
    {"coloured console output", "", "", "\n\033[32mPASS\033[0m\n", copy_line, true},
};

// Spike tells an instruction's mode, or that it trapped, on the very next line. A line in between,
// which Spike cannot write, hides that.
static bool is_same(struct event a, struct event b, bool has_lines_between)
{
    if (a.kind == EVENT_INSTRUCTION && has_lines_between) {
        a.flags |= b.flags & IS_UNRETIRED;
        a.privilege = b.privilege;
    }
    // An instruction's text is its line; any other is a name.
    return event_is_part_of(&a, &b) && event_is_part_of(&b, &a) &&
           (a.kind == EVENT_INSTRUCTION
                ? a.privilege == b.privilege && !a.assembly.length == !b.assembly.length
                : a.text_length == b.text_length);
}

static bool are_same(const struct events *a, const struct events *b, bool has_lines_between)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = is_same(a->items[i], b->items[i], has_lines_between);
    return same;
}

static bool is_plain_text(const struct sample *sample)
{
    return format_is_text(sample->format) && !sample->is_compressed;
}

static int failures;

// A bare list may be taken for none, or for either of two kinds; then the user is told to choose.
static bool asks_for_format(const struct sample *sample, struct outcome *outcome)
{
    return sample->format->parse == format_named("pcs", &(struct error){0})->parse &&
           text_find(buffer_text(&outcome->messages), "--trace-format");
}

static void save_in_every_way(const struct sample *sample, const struct events *expected)
{
    for (size_t i = 0; is_plain_text(sample) && i < COUNT_OF(savings); i++) {
        const struct saving *saving = &savings[i];
        struct buffer saved = {0};
        buffer_add(&saved, saving->start);
        for (struct text rest = sample->bytes, line; text_take_line(&rest, &line);) {
            buffer_add(&saved, saving->line_start);
            saving->add_line(&saved, line);
            buffer_add(&saved, saving->line_end);
        }
        struct outcome outcome = read_bytes(NULL, buffer_text(&saved));
        if (asks_for_format(sample, &outcome)) {
            outcome_free(&outcome);
            outcome = read_bytes(sample->format, buffer_text(&saved));
        }
        if (!are_same(&outcome.events, expected, saving->may_warn) ||
            (outcome.messages.length && !saving->may_warn)) {
            print_error("%s, %s: %zu events for %zu\n%s", sample->path, saving->name,
                        outcome.events.count, expected->count, buffer_string(&outcome.messages));
            failures++;
        }
        outcome_free(&outcome);
        buffer_free(&saved);
    }
}

TEST(same_events_however_saved)
{
    failures = 0;
    each_sample(save_in_every_way);
    assert_int_equal(failures, 0);
}

// The last line may have lost digits, so its last event may be left out.
static void drop_final_newline(const struct sample *sample, const struct events *expected)
{
    if (!is_plain_text(sample))
        return;
    struct outcome outcome =
        read_bytes(sample->format, (struct text){sample->bytes.start, sample->bytes.length - 1});
    assert_true(outcome.events.count + 1 >= expected->count);
    assert_non_null(text_find(buffer_text(&outcome.messages), "the last line has no end"));
    outcome_free(&outcome);
}

TEST(no_final_newline)
{
    each_sample(drop_final_newline);
}

static struct outcome read_with_intruder(const struct sample *sample, size_t at,
                                         struct text intruder)
{
    struct buffer saved = {0};
    buffer_add_bytes(&saved, sample->bytes.start, at);
    buffer_add_text(&saved, intruder);
    buffer_add_text(&saved, text_after(sample->bytes, at));
    struct outcome outcome = read_bytes(sample->format, buffer_text(&saved));
    buffer_free(&saved);
    return outcome;
}

static void require_same_or_message(const struct sample *sample, const struct events *expected,
                                    size_t at, struct text intruder, const char *words)
{
    struct outcome outcome = read_with_intruder(sample, at, intruder);
    // A log that describes itself is refused if the intruder is in its pattern or heading.
    if (!are_same(&outcome.events, expected, false) &&
        !text_find(buffer_text(&outcome.messages), "heading lacks") &&
        !text_find(buffer_text(&outcome.messages), "pattern") &&
        !text_find(buffer_text(&outcome.messages), words))
        fail_msg("%s: misread in silence, with an intruder at byte %zu", sample->path, at);
    outcome_free(&outcome);
}

static void insert_noise(const struct sample *sample, const struct events *expected)
{
    for (size_t at = 0; is_plain_text(sample) && at < sample->bytes.length; at += 3) {
        require_same_or_message(sample, expected, at, (struct text){"", 1}, "not in the format");
        require_same_or_message(sample, expected, at, text_of("\033"), "not in the format");
    }
}

TEST(nul_or_escape_in_a_line_is_noticed)
{
    each_sample(insert_noise);
}

static void insert_prompt(const struct sample *sample, const struct events *expected)
{
    for (size_t at = 0; is_plain_text(sample) && at < sample->bytes.length; at++) {
        if (at == 0 || sample->bytes.start[at - 1] == '\n')
            require_same_or_message(sample, expected, at, text_of("login: "), "not in the format");
    }
}

TEST(prompt_before_a_line_is_noticed)
{
    each_sample(insert_prompt);
}

static size_t count_steps(const struct events *events)
{
    size_t count = 0;
    for (size_t i = 0; i < events->count; i++)
        count += event_is_step(&events->items[i]);
    return count;
}

// Where two streams share a file, the buffer of one may end at any byte. Both halves of a line can
// be well formed, so only the count of what ran is certain.
static void break_lines(const struct sample *sample, const struct events *expected)
{
    for (size_t at = 0; is_plain_text(sample) && at < sample->bytes.length; at++) {
        struct outcome outcome = read_with_intruder(sample, at, text_of("Test ok\n"));
        if (outcome.messages.length == 0 && count_steps(&outcome.events) != count_steps(expected))
            fail_msg("%s: miscounted in silence, with an intruder at byte %zu", sample->path, at);
        outcome_free(&outcome);
    }
}

TEST(broken_line_loses_no_step_in_silence)
{
    each_sample(break_lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(same_events_however_saved),
        cmocka_unit_test(no_final_newline),
        cmocka_unit_test(nul_or_escape_in_a_line_is_noticed),
        cmocka_unit_test(prompt_before_a_line_is_noticed),
        cmocka_unit_test(broken_line_loses_no_step_in_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
