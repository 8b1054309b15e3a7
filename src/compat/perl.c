#include "compat/perl.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WIDEST_FIELD = 1 << 20 // a conversion that asks for more is left as it stands
};

struct conversion {
    bool left, zeros, plus, blank, alternate, is_vector, is_short;
    int width, precision; // a precision of -1 is none
    char letter;
};

double perl_number(const char *string)
{
    char *end;
    double number = strtod(string, &end);
    struct text taken = text_between(string, end);
    return text_find(taken, "x") || text_find(taken, "X") ? 0 : number;
}

static bool take_one_of(struct text *text, const char *characters, char *taken)
{
    if (text->length == 0 || text->start[0] == '\0' || !strchr(characters, text->start[0]))
        return false;
    *taken = text->start[0];
    *text = text_after(*text, 1);
    return true;
}

// "2$" chooses an argument, and none is there to choose.
static void skip_index(struct text *text)
{
    struct text rest = *text;
    uint64_t index;
    if (!text_starts_with(rest, "0") && text_take_decimal(&rest, &index) && text_take(&rest, "$"))
        *text = rest;
}

static bool take_size(struct text *text, int *size)
{
    uint64_t number = 0;
    if (text_take(text, "*"))
        skip_index(text);
    else
        text_take_decimal(text, &number);
    *size = (int)number;
    return number <= WIDEST_FIELD;
}

// What follows a '%'.
static bool take_conversion(struct text *text, struct conversion *conversion)
{
    *conversion = (struct conversion){.precision = -1};
    skip_index(text);
    for (char flag; take_one_of(text, "-0+ #", &flag);) {
        conversion->left |= flag == '-';
        conversion->zeros |= flag == '0';
        conversion->plus |= flag == '+';
        conversion->blank |= flag == ' ';
        conversion->alternate |= flag == '#';
    }
    conversion->is_vector = text_take(text, "v") || text_take(text, "*v");
    if (!take_size(text, &conversion->width) ||
        (text_take(text, ".") && !take_size(text, &conversion->precision)))
        return false;
    char size = 0;
    if (!text_take(text, "ll") && take_one_of(text, "hlqLVztj", &size) && size == 'h')
        text_take(text, "h");
    conversion->is_short = size && strchr("hztj", size);
    const char *letters = conversion->is_vector  ? "diuoxXbBDUO"
                          : conversion->is_short ? "diuoxXbBDUOcs%"
                                                 : "diuoxXbBDUOcs%eEfFgGaA";
    return take_one_of(text, letters, &conversion->letter);
}

static void add_string(struct buffer *buffer, const struct conversion *conversion)
{
    size_t length = conversion->letter != 's' && conversion->precision != 0;
    size_t padding = (size_t)conversion->width - (conversion->width > 0 ? length : 0);
    if (!conversion->left)
        buffer_add_repeated(buffer, conversion->zeros ? '0' : ' ', padding);
    buffer_add_repeated(buffer, conversion->letter == '%' ? '%' : '\0', length);
    if (conversion->left)
        buffer_add_repeated(buffer, ' ', padding);
}

// Zero looks the same in Perl as in C, and in every base.
static void add_zero(struct buffer *buffer, const struct conversion *conversion)
{
    char letter = conversion->letter;
    bool is_real = strchr("eEfFgGaA", letter);
    char format[16];
    snprintf(format, sizeof format, "%%%s%s%s%s%s*.*%c", conversion->left ? "-" : "",
             conversion->zeros ? "0" : "", conversion->plus ? "+" : "",
             conversion->blank ? " " : "", conversion->alternate ? "#" : "",
             is_real                 ? letter
             : strchr("diD", letter) ? 'd'
             : strchr("oO", letter)  ? 'o'
                                     : 'x');
    if (is_real)
        buffer_printf(buffer, format, conversion->width, conversion->precision, 0.0);
    else
        buffer_printf(buffer, format, conversion->width, conversion->precision, 0);
}

void perl_print_format(struct buffer *buffer, struct text format)
{
    for (const char *percent; (percent = text_find(format, "%"));) {
        buffer_add_untrusted(buffer, text_between(format.start, percent));
        format = text_between(percent + 1, text_end(format));
        struct text rest = format;
        struct conversion conversion;
        if (!take_conversion(&rest, &conversion)) {
            buffer_add_char(buffer, '%');
            continue;
        }
        format = rest;
        if (strchr("cs%", conversion.letter))
            add_string(buffer, &conversion);
        else if (!conversion.is_vector)
            add_zero(buffer, &conversion);
    }
    buffer_add_untrusted(buffer, format);
}
