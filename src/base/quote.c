#include "base/quote.h"

size_t utf8_character_length(struct text text)
{
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text.start[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > text.length)
        return 0;
    uint32_t code = lead & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text.start[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.start[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest_of_length[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

static bool is_plain_in_json(char c)
{
    return (uint8_t)c >= ' ' && (uint8_t)c < 0x7f && c != '"' && c != '\\' && c != '<';
}

// Adds the first character of the text, and returns its length.
static size_t add_special_json(struct buffer *buffer, struct text text)
{
    size_t length = utf8_character_length(text);
    uint8_t last = (uint8_t)text.start[length ? length - 1 : 0];
    if (length == 0) {
        buffer_add(buffer, "\\ufffd");
        return 1;
    }
    if (last == '"' || last == '\\' || last == '\t') {
        buffer_add_char(buffer, '\\');
        buffer_add_char(buffer, last == '\t' ? 't' : (char)last);
    } else if (last == '<' || utf8_is_control(text)) {
        buffer_add(buffer, last < 0x10 ? "\\u000" : "\\u00");
        buffer_add_hex(buffer, last);
    } else {
        buffer_add_bytes(buffer, text.start, length);
    }
    return length;
}

void quote_json(struct buffer *buffer, struct text text)
{
    buffer_add_char(buffer, '"');
    while (text.length > 0) {
        size_t plain = 0;
        while (plain < text.length && is_plain_in_json(text.start[plain]))
            plain++;
        buffer_add_bytes(buffer, text.start, plain);
        text = text_after(text, plain);
        if (text.length > 0)
            text = text_after(text, add_special_json(buffer, text));
    }
    buffer_add_char(buffer, '"');
}

static bool starts_formula(struct text text)
{
    if (text.length == 0)
        return false;
    char c = text.start[0];
    return c == '=' || c == '+' || c == '-' || c == '@' || c == '\t' || c == '\r';
}

void quote_csv(struct buffer *buffer, struct text text)
{
    static const bool is_special[256] = {[','] = true, ['"'] = true, ['\n'] = true, ['\r'] = true};
    bool needs_quotes = false;
    for (size_t i = 0; i < text.length; i++)
        needs_quotes |= is_special[(uint8_t)text.start[i]];
    if (needs_quotes)
        buffer_add_char(buffer, '"');
    if (starts_formula(text))
        buffer_add_char(buffer, '\'');
    if (!needs_quotes) {
        buffer_add_untrusted(buffer, text);
        return;
    }
    for (const char *quote; (quote = text_find(text, "\""));) {
        buffer_add_untrusted(buffer, text_between(text.start, quote));
        buffer_add(buffer, "\"\"");
        text = text_between(quote + 1, text_end(text));
    }
    buffer_add_untrusted(buffer, text);
    buffer_add_char(buffer, '"');
}

void quote_tsv(struct buffer *buffer, struct text text)
{
    // Spreadsheets take quotes off a TSV field too, and would find the formula in "=1+1".
    if (starts_formula(text) || text_starts_with(text, "\""))
        buffer_add_char(buffer, '\'');
    const char *start = text.start;
    for (const char *at = start; at < text_end(text); at++) {
        if ((uint8_t)*at >= ' ')
            continue;
        buffer_add_untrusted(buffer, text_between(start, at));
        buffer_add_char(buffer, ' ');
        start = at + 1;
    }
    buffer_add_untrusted(buffer, text_between(start, text_end(text)));
}
