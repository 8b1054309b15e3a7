// The cells of a list, as spreadsheets in any language write them.
#include "formats/dynamorio/symbol_file.h"
#include "formats/list_table.h"

enum {
    GROUP = 3 // digits between thousands marks
};

static struct text take_cell(struct text *rest, char separator)
{
    size_t at = 0;
    while (at < rest->length && is_blank(rest->start[at]) &&
           (separator == ' ' || rest->start[at] != separator))
        at++;
    // Between quotes, a doubled quote leaves and enters them again.
    bool has_quotes = at < rest->length && rest->start[at] == '"', in_quotes = false;
    for (; at < rest->length; at++) {
        char c = rest->start[at];
        in_quotes ^= has_quotes && c == '"';
        if (!in_quotes && (separator == ' ' ? is_blank(c) : c == separator))
            break;
    }
    struct text cell = text_trim((struct text){rest->start, at});
    *rest = text_after(*rest, at + (at < rest->length));
    // ="0123" and '0123 keep a spreadsheet from reading a number.
    if (!text_take(&cell, "="))
        text_take(&cell, "'");
    if (cell.length >= 2 && cell.start[0] == '"' && text_ends_with(cell, "\""))
        cell = text_trim((struct text){cell.start + 1, cell.length - 2});
    return cell;
}

void table_row_split(struct table_row *row, struct text line, char separator)
{
    row->end = text_end(line);
    row->count = 0;
    size_t taken = 0;
    while (line.length > 0 && taken < LIST_MAX_COLUMNS) {
        struct text cell = take_cell(&line, separator);
        // A unit in a heading, as in "Time [s]", is no cell of its own.
        if (separator == ' ' && taken > 0 && cell.length > 2 && strchr("[(", cell.start[0]) &&
            !is_digit(row->cells[taken - 1].start[0]))
            continue;
        row->cells[taken++] = cell;
        row->count = cell.length > 0 ? taken : row->count;
    }
    while (taken <= LIST_MAX_COLUMNS)
        row->cells[taken++] = (struct text){row->end, 0};
}

bool cell_address(struct text cell, uint64_t *address)
{
    if (field_prefixed_hex(cell, address) || field_hex(cell, address))
        return true;
    return debugger_take_address(&cell, address) && cell.length == 0;
}

bool cell_looks_like_address(struct text cell)
{
    size_t digits = 0;
    for (size_t i = 0; i < cell.length; i++)
        digits += is_digit(cell.start[i]);
    return (digits > 0 && digits < cell.length) || cell.length == 8 || cell.length == 16;
}

// Groups of three digits behind one kind of mark.
static bool take_groups(struct text *rest, const char *mark, uint64_t *count)
{
    bool has_taken = false;
    for (struct text after = *rest; text_take(&after, mark); *rest = after, has_taken = true) {
        const char *start = after.start;
        uint64_t group;
        if (!text_take_decimal(&after, &group) || after.start - start != GROUP ||
            *count >= UINT64_MAX / 1000)
            break;
        *count = *count * 1000 + group;
    }
    return has_taken;
}

// What follows the first digit of "2.5E+04". A spreadsheet that has rounded is not noticed.
static bool read_exponent_form(struct text rest, uint64_t *count)
{
    uint64_t decimals = 0, exponent;
    if (text_take(&rest, ".") || text_take(&rest, ",")) {
        for (; rest.length > 0 && is_digit(rest.start[0]) && decimals <= 18; decimals++) {
            *count = *count * 10 + (uint64_t)(rest.start[0] - '0');
            rest = text_after(rest, 1);
        }
    }
    if (!(text_take(&rest, "E+") || text_take(&rest, "e+")) ||
        !text_take_decimal(&rest, &exponent) || rest.length > 0 || exponent > 17 || decimals > 18)
        return false;
    for (; decimals > exponent && *count % 10 == 0; decimals--)
        *count /= 10;
    for (; decimals < exponent; decimals++)
        *count *= 10;
    return decimals == exponent;
}

bool cell_count(struct text cell, bool has_decimal_zeros, uint64_t *count)
{
    // The last three are a no-break space, in UTF-8 and in Latin-1, and a narrow one.
    static const char *const marks[] = {",",        ".",    " ",           "'", "_", "\xe2\x80\x99",
                                        "\xc2\xa0", "\xa0", "\xe2\x80\xaf"};
    struct text rest = cell;
    if (text_take_prefixed_hex(&rest, count))
        return rest.length == 0;
    if (!text_take_decimal(&rest, count))
        return false;
    if (rest.length == 0)
        return true;
    size_t digits = cell.length - rest.length;
    if (digits == 1 && memchr(rest.start, '+', rest.length))
        return read_exponent_form(rest, count);
    bool may_be_grouped =
        digits <= GROUP && *count > 0 && !(has_decimal_zeros && rest.length == 1 + GROUP);
    for (size_t i = 0; may_be_grouped && i < COUNT_OF(marks); i++)
        may_be_grouped = !take_groups(&rest, marks[i], count);
    if (text_take(&rest, ".0") || text_take(&rest, ",0")) {
        while (text_take(&rest, "0"))
            continue;
    }
    return rest.length == 0;
}

bool table_row_count(const struct list_table *table, const struct table_row *row, uint64_t *count)
{
    struct text cell = row->cells[table->count];
    uint64_t group;
    if (row->count > table->column_count && table->count + 1 == table->column_count)
        cell = text_between(cell.start, text_end(row->cells[row->count - 1]));
    else if (row->count > table->column_count && row->cells[table->count + 1].length == GROUP &&
             field_decimal(row->cells[table->count + 1], &group))
        return false;
    return cell_count(cell, table->has_decimal_zeros, count);
}
