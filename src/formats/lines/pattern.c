#include "formats/lines/pattern.h"

#include "base/suggestion.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    HEX_DIGITS = 16
};

static bool is_field_of_lines(enum port_field field)
{
    return port_field_names[field] && field != PORT_CLOCK && field != PORT_ACCESS;
}

static bool refuse_name(struct text name, struct error *error)
{
    struct suggestion suggestion = {name};
    for (enum port_field field = 0; field < PORT_FIELD_COUNT; field++) {
        if (is_field_of_lines(field))
            suggestion_consider(&suggestion, text_of(port_field_names[field]));
    }
    error_format(error, "there is no field '%.*s'", TEXT_ARGUMENTS(name));
    if (suggestion_append(&suggestion, error))
        return false;
    error_format(error, "%s; {*} skips a word, and the fields are", error->message);
    for (enum port_field field = 0; field < PORT_FIELD_COUNT; field++) {
        if (is_field_of_lines(field))
            error_format(error, "%s %s%s", error->message, port_field_names[field],
                         field + 1 < PORT_FIELD_COUNT ? "," : "");
    }
    return false;
}

// `inside` is what stands between the braces.
static bool compile_field(struct pattern *pattern, struct text inside, struct pattern_piece *step,
                          struct error *error)
{
    static const char *const notations[] = {[NOTATION_HEX] = ":x",
                                            [NOTATION_DECIMAL] = ":d",
                                            [NOTATION_BINARY] = ":b",
                                            [NOTATION_NAME] = ":name"};
    const char *colon = memchr(inside.start, ':', inside.length);
    struct text name = colon ? text_between(inside.start, colon) : inside;
    struct text suffix = text_after(inside, name.length);
    enum port_field field = 0;
    while (field < PORT_FIELD_COUNT &&
           !(is_field_of_lines(field) && text_is(name, port_field_names[field])))
        field++;
    if (field == PORT_FIELD_COUNT && !text_is(name, "*"))
        return refuse_name(name, error);
    step->field = field;
    step->kind = field == PORT_FIELD_COUNT || field == PORT_ASSEMBLY ? MATCH_WORD : MATCH_VALUE;
    size_t notation = 0;
    while (colon && notation < COUNT_OF(notations) && !text_is(suffix, notations[notation]))
        notation++;
    if (colon && step->kind == MATCH_WORD)
        return error_set(error, "{%.*s} is no number, and takes no '%.*s'", TEXT_ARGUMENTS(name),
                         TEXT_ARGUMENTS(suffix));
    if (notation == COUNT_OF(notations) || (notation == NOTATION_NAME && field != PORT_RD))
        return error_set(error, "a field is hex, or ends in :d for decimal or :b for binary%s",
                         field == PORT_RD ? ", or in :name" : "");
    if (field == PORT_FIELD_COUNT)
        return true;
    if (pattern->fields & PORT_BIT(field))
        return error_set(error, "{%.*s} is there twice; {*} skips a word", TEXT_ARGUMENTS(name));
    pattern->fields |= PORT_BIT(field);
    pattern->notations[field] = (uint8_t)notation;
    return true;
}

static bool is_digit_in(enum notation notation, char c)
{
    switch (notation) {
    case NOTATION_HEX:
        return hex_digit(c) >= 0;
    case NOTATION_DECIMAL:
        return is_digit(c);
    case NOTATION_BINARY:
        return c == '0' || c == '1';
    default:
        return isalnum((uint8_t)c);
    }
}

// Takes one step off the front of the source.
static bool compile_step(struct pattern *pattern, struct text *rest, struct pattern_piece *step,
                         struct error *error)
{
    const char *start = rest->start;
    *step = (struct pattern_piece){MATCH_TEXT, PORT_FIELD_COUNT, start - pattern->source, 1};
    if (text_take(rest, "{{") || text_take(rest, "}}"))
        return true;
    if (text_take_blanks(rest)) {
        step->kind = MATCH_BLANKS;
        return true;
    }
    size_t length = strcspn(start + 1, *start == '{' ? "{}" : "{} \t") + 1;
    if (*start == '}')
        return error_set(error, "this '}' closes nothing; write '}}' for a brace");
    if (*start == '{' && start[length] != '}')
        return error_set(error, "this '{' is not closed; write '{{' for a brace");
    step->length = (uint16_t)(length + (*start == '{'));
    *rest = text_after(*rest, step->length);
    return *start != '{' ||
           compile_field(pattern, (struct text){start + 1, length - 1}, step, error);
}

// A field must show where it ends.
static bool join_steps(const struct pattern *pattern, struct pattern_piece *before,
                       const struct pattern_piece *step, struct error *error)
{
    if (before->kind < MATCH_VALUE || step->kind == MATCH_BLANKS)
        return true;
    if (step->kind != MATCH_TEXT)
        return error_set(error, "two fields need a blank or some text between them");
    if (before->kind == MATCH_WORD)
        before->kind = MATCH_UNTIL;
    else if (is_digit_in(pattern->notations[before->field], pattern->source[step->at]))
        return error_set(error, "'%c' would be read as a part of the field before it",
                         pattern->source[step->at]);
    return true;
}

bool pattern_compile(struct pattern *pattern, struct text source, struct error *error)
{
    *pattern = (struct pattern){0};
    if (source.length > PATTERN_MAX_LENGTH)
        return error_set(error, "column %d: the pattern is longer than the limit of %d bytes",
                         PATTERN_MAX_LENGTH + 1, PATTERN_MAX_LENGTH);
    memcpy(pattern->source, source.start, source.length);
    struct text rest = text_trim(text_of(pattern->source));
    pattern->source[text_end(rest) - pattern->source] = '\0';
    if (rest.length == 0)
        return error_set(error, "column 1: the pattern is empty");
    struct pattern_piece *step = pattern->steps;
    for (; rest.length > 0; step++) {
        size_t column = (size_t)(rest.start - pattern->source) + 1;
        if (pattern->step_count++ == PATTERN_MAX_STEPS)
            return error_set(error, "column %zu: the pattern has more than the limit of %d parts",
                             column, PATTERN_MAX_STEPS);
        if (!compile_step(pattern, &rest, step, error) ||
            (step > pattern->steps && !join_steps(pattern, step - 1, step, error)))
            return error_set(error, "column %zu: %s", column, error->message);
        pattern->word_count += step->kind == MATCH_BLANKS;
    }
    if (step[-1].kind == MATCH_WORD)
        step[-1].kind = MATCH_REST;
    else
        pattern->word_count++;
    return true;
}

static bool is_undefined_digit(char c)
{
    return (c | 0x20) == 'x' || (c | 0x20) == 'z';
}

struct optional_value pattern_rare_value(struct text digits, enum notation notation)
{
    if (notation == NOTATION_HEX)
        return optional_undefined(digits);
    const struct optional_value malformed = {.is_malformed = true};
    struct optional_value read = {.is_known = true};
    bool is_negative = text_take(&digits, "-");
    if (notation == NOTATION_DECIMAL && text_take_decimal(&digits, &read.value)) {
        read.value = is_negative ? -read.value : read.value;
        return digits.length == 0 || digits.start[0] == '.' ? read : malformed;
    }
    if (notation == NOTATION_DECIMAL) // Verilog prints one letter for the whole number
        return digits.length == 1 ? (struct optional_value){.x_digits = UINT16_MAX} : malformed;
    for (size_t bit = 0; bit < MIN(digits.length, 64); bit++) {
        char digit = digits.start[digits.length - 1 - bit];
        read.value |= (uint64_t)(digit == '1') << bit;
        read.x_digits |= (uint16_t)(is_undefined_digit(digit) << bit / 4);
    }
    read.is_known = !read.x_digits;
    return digits.length > 64 ? malformed : read;
}

// The digits at the front of `rest`; empty if there is no such value. `next` is the character that
// the pattern has after it.
static struct text find_value(struct text rest, enum port_field field, enum notation notation,
                              char next)
{
    const char *at = rest.start, *end = text_end(rest);
    bool may_be_undefined = !is_undefined_digit(next), is_plain = true;
    if (notation == NOTATION_HEX && rest.length > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
        rest = text_after(rest, 2); // "0xxxxxxx" is as undefined with or without it
    at = rest.start +
         (notation == NOTATION_DECIMAL && field >= PORT_RD_VALUE && text_starts_with(rest, "-"));
    const char *first = at;
    for (; at < end; at++) {
        if (is_digit_in(notation, *at))
            continue;
        if (!may_be_undefined || !is_undefined_digit(*at))
            break;
        is_plain = false;
    }
    if (field == PORT_TIME && notation == NOTATION_DECIMAL && next != '.' && end - at > 1 &&
        at > first && at[0] == '.' && is_digit(at[1])) {
        for (at++; at < end && is_digit(*at);)
            at++;
    }
    struct text digits = text_between(rest.start, at);
    bool is_valid =
        at > first && (notation == NOTATION_NAME || (is_plain && digits.length <= HEX_DIGITS) ||
                       !pattern_rare_value(digits, notation).is_malformed);
    return (struct text){digits.start, is_valid ? digits.length : 0};
}

// Finds what the step takes at the front of `rest`, which may begin after some blanks.
static bool match_step(const struct pattern *pattern, const struct pattern_piece *step,
                       struct text rest, struct text *taken)
{
    const char *own = pattern->source + step->at;
    if (step->kind == MATCH_TEXT) {
        *taken = (struct text){rest.start, step->length};
        return rest.length >= step->length && memcmp(rest.start, own, step->length) == 0;
    }
    if (step->kind == MATCH_UNTIL) {
        const char *stop = memmem(rest.start, rest.length, own + step->length, step[1].length);
        *taken = text_between(rest.start, stop ? stop : rest.start);
        return stop;
    }
    const char *start = rest.start;
    text_take_blanks(&rest);
    switch (step->kind) {
    case MATCH_BLANKS:
        *taken = text_between(start, rest.start);
        return taken->length > 0 || (rest.length == 0 && step[1].kind == MATCH_REST);
    case MATCH_VALUE:
        *taken = find_value(rest, step->field, pattern->notations[step->field], own[step->length]);
        return taken->length > 0;
    case MATCH_WORD:
        return text_take_word(&rest, taken);
    default:
        *taken = (struct text){start, 0};
        return true;
    }
}

bool pattern_match(const struct pattern *pattern, struct text line, struct pattern_match *match,
                   struct pattern_trail *trail)
{
    struct text rest = line, taken;
    text_take_blanks(&rest);
    if (trail)
        trail->step_count = 0;
    for (size_t i = 0; i < pattern->step_count; i++) {
        const struct pattern_piece *step = &pattern->steps[i];
        if (!match_step(pattern, step, rest, &taken) || text_end(taken) - line.start > UINT16_MAX)
            return false;
        rest = text_between(text_end(taken), text_end(line));
        struct span span = span_of(line, taken);
        if (step->field < PORT_FIELD_COUNT)
            match->fields[step->field] = span;
        if (trail)
            trail->steps[trail->step_count++] = span;
        if (step->kind == MATCH_REST)
            return true;
    }
    text_take_blanks(&rest);
    return rest.length == 0;
}
