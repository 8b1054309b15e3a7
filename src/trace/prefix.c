#include "trace/prefix.h"

#include <sys/param.h>

enum {
    STEP = sizeof(byte_vector)
};

static bool is_mark(char c)
{
    return c == ']' || c == ')' || c == '>' || c == '|' || c == '#' || c == ':';
}

static size_t count_run(struct text text, bool (*belongs)(char))
{
    size_t count = 0;
    while (count < text.length && belongs(text.start[count]))
        count++;
    return count;
}

// A prefix ends before a blank, or after a mark that is not inside a time of day. A record
// may begin with '#'.
static bool may_end_before(struct text line, size_t at)
{
    const char *next = line.start + at;
    if (is_blank(next[-1]))
        return false;
    bool is_in_time = next[-1] == ':' && at > 1 && is_digit(next[-2]) && is_digit(*next);
    bool has_more_marks = is_mark(*next) && *next != '#';
    return is_blank(*next) || (is_mark(next[-1]) && !has_more_marks && !is_in_time);
}

bool prefix_next_candidate(struct prefix *prefix, struct text line)
{
    for (size_t at = prefix->length + 1; at < MIN(line.length, PREFIX_MAX_LENGTH); at++) {
        if (!may_end_before(line, at))
            continue;
        size_t blanks = count_run(text_after(line, at), is_blank);
        *prefix = (struct prefix){.length = at, .blanks = blanks > 2 ? 1 : blanks};
        memcpy(prefix->example, line.start, at);
        prefix->has_digits = strpbrk(prefix->example, "0123456789") != NULL;
        return true;
    }
    return false;
}

bool prefix_is_marked(const struct prefix *prefix)
{
    const char *example = prefix->example;
    for (size_t i = 1; i + 4 < prefix->length; i++) {
        if (is_digit(example[i - 1]) && example[i] == ':' && is_digit(example[i + 1]) &&
            example[i + 3] == ':' && is_digit(example[i + 4]))
            return true;
    }
    return prefix->length > 0 && is_mark(example[prefix->length - 1]) &&
           (prefix->length == 1 || example[prefix->length - 1] != ':');
}

// Takes a number, a word or one other character from both. False if they are not alike.
static bool take_alike(const struct prefix *prefix, struct text *example, struct text *line)
{
    text_take_blanks(example);
    text_take_blanks(line);
    char first = example->start[0];
    size_t wanted = 1, found = line->length > 0 && line->start[0] == first;
    if (is_digit(first) || is_letter(first)) {
        wanted = count_run(*example, is_digit(first) ? is_digit : is_letter);
        found = count_run(*line, is_digit(first) ? is_digit : is_letter);
    }
    if (found == 0 || (!prefix->has_digits && !text_equals((struct text){example->start, wanted},
                                                           (struct text){line->start, found})))
        return false;
    *example = text_after(*example, wanted);
    *line = text_after(*line, found);
    return true;
}

// `*is_whole` tells that all the blanks are there too.
static size_t measure(const struct prefix *prefix, struct text line, bool *is_whole)
{
    struct text example = {prefix->example, prefix->length}, rest = line;
    *is_whole = false;
    while (example.length > 0) {
        if (!take_alike(prefix, &example, &rest))
            return 0;
    }
    size_t blanks = MIN(count_run(rest, is_blank), prefix->blanks);
    if (blanks == 0 && prefix->blanks > 0 && rest.length > 0 &&
        !is_mark(prefix->example[prefix->length - 1]))
        return 0;
    *is_whole = blanks == prefix->blanks;
    return line.length - rest.length + blanks;
}

size_t prefix_length_in(const struct prefix *prefix, struct text line)
{
    return measure(prefix, line, &(bool){0});
}

// The latest prefix that was measured. Nearly every line has the same but for its digits.
struct pattern {
    size_t length;
    // A byte matches if it is at most `slack` above `lowest`.
    char lowest[PREFIX_MAX_LENGTH], slack[PREFIX_MAX_LENGTH];
};

static void remember(struct pattern *pattern, struct text prefix)
{
    pattern->length = prefix.length;
    memset(pattern->slack, 0xff, roundup(prefix.length, STEP));
    for (size_t i = 0; i < prefix.length; i++) {
        pattern->lowest[i] = (char)(is_digit(prefix.start[i]) ? '0' : prefix.start[i]);
        pattern->slack[i] = is_digit(prefix.start[i]) ? 9 : 0;
    }
}

static inline bool fits(const struct pattern *pattern, struct text line)
{
    if (pattern->length - 1 >= line.length)
        return false;
    byte_vector misfits = {0};
    for (size_t i = 0; i < pattern->length; i += STEP) {
        byte_vector above = vector_load(line.start + i) - vector_load(pattern->lowest + i);
        misfits |= (byte_vector)(above > vector_load(pattern->slack + i));
    }
    return vector_is_zero(misfits);
}

char *prefix_strip_lines(const struct prefix *prefix, const struct line_index *lines, char *copy)
{
    struct pattern pattern = {0};
    const struct line_index index = *lines;
    for (size_t i = 0; i < index.ends.count; i++) {
        struct text line = line_index_get(&index, i);
        size_t length = pattern.length;
        if (!fits(&pattern, line)) {
            bool is_whole;
            length = measure(prefix, line, &is_whole);
            if (is_whole && length <= PREFIX_MAX_LENGTH)
                remember(&pattern, (struct text){line.start, length});
        }
        line = text_after(line, length);
        for (size_t done = 0; done < line.length; done += LINES_PADDING)
            memcpy(copy + done, line.start + done, LINES_PADDING);
        copy += line.length;
        *copy = '\n';
        copy += index.ends.items[i] < index.block.length;
    }
    return copy;
}
