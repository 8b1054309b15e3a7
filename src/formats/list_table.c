// What each column of a list holds. The heading decides; without one, only what the numbers leave
// no doubt about is taken, and for the rest the user is asked.
#include "formats/list_table.h"

#include <sys/param.h>

enum {
    SURVEYED_LINES = 512,
    LONGEST_INSTRUCTION = 15,
    MANY_ROWS = 16,
};

enum role {
    ROLE_UNKNOWN,
    ROLE_ADDRESS,
    ROLE_COUNT,
    ROLE_SP,
    ROLE_CLOCK, // a time or a row's number
    ROLE_OTHER,
};

struct column {
    enum role role; // by its heading
    size_t filled, addresses, counts, percentages, decimal_zeros, plain_counts, hex_counts;
    bool has_hex_letters; // in an address without "0x", which no count has
    // From one row to the next.
    size_t rises, falls, equal_steps;
    uint64_t latest, latest_step;
};

struct survey {
    struct column columns[LIST_MAX_COLUMNS];
    struct table_row heading; // no cells if there is none
    size_t first_row, other_lines, steps;
    bool repeats_address;
};

static bool has_word(struct text heading, const char *const *words)
{
    for (size_t at = 0, length; at < heading.length; at += MAX(length, 1)) {
        const char *start = heading.start + at;
        // A capital after a small letter starts a word, as in "HitCount".
        for (length = 0; at + length < heading.length && (start[length] | 0x20) >= 'a' &&
                         (start[length] | 0x20) <= 'z' &&
                         !(length > 0 && start[length] < 'a' && start[length - 1] >= 'a');)
            length++;
        for (const char *const *word = words; *word; word++) {
            if (text_is_ignoring_case((struct text){start, length}, *word))
                return true;
        }
    }
    return false;
}

static enum role role_named(struct text heading)
{
    static const char *const others[] = {"percent",    "percentage", "pct",    "share",
                                         "cumulative", "cpu",        "core",   "hart",
                                         "thread",     "line",       "opcode", NULL};
    static const char *const addresses[] = {"pc",   "address", "addr",     "ip",      "rip",
                                            "pcsr", "program", "location", "adresse", NULL};
    static const char *const clocks[] = {"time", "timestamp", "stamp", "index", "idx",
                                         "row",  "seconds",   "date",  "seq",   "id",
                                         "no",   "nr",        NULL};
    static const char *const unclear[] = {"cycle", "cycles", "tick", "ticks", NULL};
    static const char *const counts[] = {
        "count",     "counts",      "cnt",    "hit",        "hits",   "samples", "freq",
        "frequency", "occurrences", "weight", "executions", "anzahl", NULL};
    if (text_find(heading, "%") || has_word(heading, others))
        return ROLE_OTHER;
    if (has_word(heading, (const char *const[]){"sp", "stack", NULL}))
        return ROLE_SP;
    if (has_word(heading, unclear))
        return ROLE_UNKNOWN;
    if (has_word(heading, counts))
        return ROLE_COUNT;
    if (has_word(heading, clocks))
        return ROLE_CLOCK;
    return has_word(heading, addresses) ? ROLE_ADDRESS : ROLE_UNKNOWN;
}

static bool is_address(struct text cell)
{
    return cell_address(cell, &(uint64_t){0}) && cell_looks_like_address(cell);
}

static bool has_address(const struct table_row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        if (is_address(row->cells[i]))
            return true;
    }
    return false;
}

static size_t surveyed_lines(const struct line_index *head)
{
    return MIN(head->ends.count, SURVEYED_LINES);
}

// The one that leaves an address alone in a cell on most of the first lines. A comma or a blank may
// also be part of a number, so they come last.
static char find_separator(const struct line_index *head)
{
    char best = 0;
    size_t best_rows = 0;
    for (const char *separator = "\t;|, "; *separator; separator++) {
        size_t rows = 0;
        for (size_t i = 0; i < MIN(head->ends.count, (size_t)2 * LIST_MAX_TITLES); i++) {
            struct text line = line_index_get(head, i);
            struct table_row row;
            if (*separator != ' ' && !memchr(line.start, *separator, line.length))
                continue;
            table_row_split(&row, line, *separator);
            rows += has_address(&row);
        }
        if (rows > best_rows) {
            best = *separator;
            best_rows = rows;
        }
    }
    return best;
}

static uint64_t hash_of(struct text line)
{
    uint64_t hash = line.length;
    for (size_t i = 0; i < line.length; i++)
        hash = (hash ^ (uint8_t)line.start[i]) * UINT64_C(0x100000001b3);
    return hash;
}

// The heading is the last line above the rows that names an address or a count.
static void find_heading(struct list_table *table, struct survey *survey,
                         const struct line_index *head)
{
    size_t titles = 0;
    for (; survey->first_row < surveyed_lines(head); survey->first_row++) {
        struct text line = line_index_get(head, survey->first_row), words = line;
        struct table_row row;
        text_take(&words, "# ");
        table_row_split(&row, words, table->separator);
        bool is_comment = words.length < line.length, is_heading = false;
        if (!is_comment && has_address(&row) &&
            !(survey->heading.count == 0 && row.count > 1 && text_ends_with(row.cells[0], ":") &&
              !is_digit(row.cells[0].start[0])))
            break;
        for (size_t i = 0; i < row.count; i++) {
            enum role role = role_named(row.cells[i]);
            is_heading |= role == ROLE_ADDRESS || role == ROLE_COUNT;
        }
        if (row.count > 0 && titles < LIST_MAX_TITLES)
            table->titles[titles++] = hash_of(text_trim(line));
        if (is_heading) {
            survey->heading = row;
            table->title_count = titles;
        }
    }
}

// The digits of a number, a time of day or a date as one number, which is enough to see it rise.
static bool read_order(struct text cell, uint64_t *order)
{
    *order = 0;
    if (text_take_prefixed_hex(&cell, order))
        return cell.length == 0;
    const size_t decimals = 9;
    const char *point = memrchr(cell.start, '.', cell.length);
    size_t taken = 0;
    for (size_t i = 0; i < cell.length && taken < decimals; i++) {
        if (is_digit(cell.start[i])) {
            *order = *order * 10 + (uint64_t)(cell.start[i] - '0');
            taken += point && cell.start + i > point;
        }
    }
    for (; taken < decimals; taken++)
        *order *= 10;
    return cell.length > 0 && is_digit(cell.start[0]);
}

static void survey_cell(struct column *column, struct text cell)
{
    uint64_t count, order;
    if (cell.length == 0)
        return;
    bool is_count = cell_count(cell, false, &count), is_hex = is_count && text_find(cell, "x");
    column->filled++;
    column->addresses += is_address(cell);
    column->has_hex_letters |= !is_count && is_address(cell);
    column->counts += is_count;
    column->plain_counts += field_decimal(cell, &count);
    column->hex_counts += is_hex && cell.length < strlen("0x12345678") && cell.start[2] != '0';
    column->decimal_zeros += text_ends_with(cell, ".000") || text_ends_with(cell, ",000");
    column->percentages += text_ends_with(cell, "%");
    if (!read_order(cell, &order))
        return;
    if (column->filled > 1) {
        column->rises += order > column->latest;
        column->falls += order < column->latest;
        column->equal_steps += order - column->latest == column->latest_step;
        column->latest_step = order - column->latest;
    }
    column->latest = order;
}

static void survey_rows(struct list_table *table, struct survey *survey,
                        const struct line_index *head)
{
    size_t widths[LIST_MAX_COLUMNS + 1] = {0};
    for (size_t i = survey->first_row; i < surveyed_lines(head); i++) {
        struct text line = line_index_get(head, i);
        struct table_row row;
        table_row_split(&row, line, table->separator);
        if (row.count == 0 || line.start[0] == '#')
            continue;
        bool is_row = false;
        for (size_t k = 0; k < row.count && !is_row; k++)
            is_row = cell_address(row.cells[k], &(uint64_t){0}) && row.cells[k].length > 2;
        survey->other_lines += !is_row;
        table->rows += is_row;
        widths[row.count] += is_row;
        for (size_t k = 0; is_row && k < row.count; k++)
            survey_cell(&survey->columns[k], row.cells[k]);
    }
    // Thousands marks may add cells to some rows, and a note may too.
    for (size_t width = LIST_MAX_COLUMNS; width > 0; width--)
        table->column_count = 8 * widths[width] > table->rows ? width : table->column_count;
    // Words parted by blanks, or a comment, need not be a heading.
    if (table->separator == ' ' && survey->heading.count != table->column_count &&
        (survey->heading.count > table->column_count || survey->heading.count < 2))
        survey->heading.count = table->title_count = 0;
    if (survey->heading.count == 1 && table->column_count > 1)
        survey->heading.count = table->title_count = 0;
    table->column_count = survey->heading.count ? survey->heading.count : table->column_count;
    for (size_t i = 0; i < survey->heading.count; i++)
        survey->columns[i].role = role_named(survey->heading.cells[i]);
}

static void survey_addresses(struct list_table *table, struct survey *survey,
                             const struct line_index *head)
{
    uint64_t seen[SURVEYED_LINES];
    size_t count = 0;
    for (size_t i = survey->first_row; i < surveyed_lines(head); i++) {
        struct table_row row;
        table_row_split(&row, line_index_get(head, i), table->separator);
        if (!cell_address(row.cells[table->address], &seen[count]))
            continue;
        survey->steps += count > 0 && seen[count] - seen[count - 1] - 1 < LONGEST_INSTRUCTION;
        for (size_t k = 0; k < count && !survey->repeats_address; k++)
            survey->repeats_address = seen[k] == seen[count];
        count++;
    }
    table->has_steps = 2 * survey->steps > count;
}

// The only column with this heading. `*is_unclear` is set if there are several.
static size_t column_with(const struct list_table *table, const struct survey *survey,
                          enum role role, bool *is_unclear)
{
    size_t found = NO_COLUMN;
    for (size_t i = table->column_count; i-- > 0;) {
        const struct column *column = &survey->columns[i];
        size_t fitting = role == ROLE_COUNT ? 1 : 8 * column->addresses / (column->filled + 1);
        if (column->role == role && fitting > 0) {
            *is_unclear |= found != NO_COLUMN;
            found = i;
        }
    }
    return found;
}

// Of a table without a heading for it: the one that looks most like addresses, and least like
// counts.
static size_t guess_address(const struct list_table *table, const struct survey *survey)
{
    size_t best = NO_COLUMN, best_score = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &survey->columns[i];
        size_t score = 3 * column->addresses - MIN(column->addresses, column->plain_counts) -
                       MIN(column->addresses, column->hex_counts);
        if (column->role == ROLE_UNKNOWN && 8 * column->addresses > table->rows &&
            score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

// Decides on a column of numbers that no heading explains.
static void guess_column(struct list_table *table, const struct survey *survey, size_t number)
{
    const struct column *column = &survey->columns[number];
    bool has_heading = survey->heading.count > 0;
    bool rises =
        column->falls == 0 && column->filled > 2 && 3 * column->rises >= 2 * (column->filled - 1);
    bool is_regular = column->rises + 1 == column->filled &&
                      (column->equal_steps + 2 >= column->filled || column->filled >= MANY_ROWS);
    bool are_counts = 2 * column->counts > column->filled;
    bool is_hex = column->addresses > column->plain_counts || column->has_hex_letters;
    bool are_hex_counts = column->hex_counts == column->filled && !survey->repeats_address &&
                          2 * (column->rises + column->falls) >= column->filled;
    if (rises && (!is_hex || is_regular) && (survey->repeats_address || !are_counts)) {
        // A histogram has each address once.
        table->has_clock = table->is_needed = true;
    } else if (has_heading || table->column_count > 2) {
        if (are_counts && !is_hex)
            table->question = "nothing tells whether one of its columns is a count";
        table->is_needed |= has_heading;
    } else if (rises && is_regular && !is_hex) {
        table->question = "a column rises like a time, but could be a count";
        table->is_needed = true;
    } else if (are_counts && (!is_hex || are_hex_counts)) {
        table->count = number;
        table->is_needed = column->plain_counts < column->filled;
    }
}

static void assign_columns(struct list_table *table, struct survey *survey,
                           const struct line_index *head)
{
    bool is_unclear = false;
    table->count = column_with(table, survey, ROLE_COUNT, &is_unclear);
    table->sp = column_with(table, survey, ROLE_SP, &is_unclear);
    table->address = column_with(table, survey, ROLE_ADDRESS, &is_unclear);
    if (table->address == NO_COLUMN)
        table->address = guess_address(table, survey);
    if (table->address == NO_COLUMN)
        return;
    table->is_needed = survey->heading.count > 0;
    if (table->column_count > 1)
        survey_addresses(table, survey, head);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &survey->columns[i];
        table->has_clock |= column->role == ROLE_CLOCK;
        if (i != table->address && column->role == ROLE_UNKNOWN && table->count == NO_COLUMN &&
            table->sp == NO_COLUMN && column->percentages == 0)
            guess_column(table, survey, i);
    }
    if (is_unclear)
        table->question = "its heading fits several columns";
    // Any log has a column of addresses and more.
    if (survey->heading.count == 0 && table->column_count > 2) {
        table->question = "it has no heading";
        table->is_needed = false;
    }
}

static void survey_table(struct list_table *table, struct survey *survey,
                         const struct line_index *head)
{
    *table = (struct list_table){find_separator(head), 0, NO_COLUMN, NO_COLUMN, NO_COLUMN};
    if (!table->separator)
        return;
    find_heading(table, survey, head);
    survey_rows(table, survey, head);
    assign_columns(table, survey, head);
}

bool list_table_survey(struct list_table *table, const struct line_index *head)
{
    struct survey survey = {0};
    survey_table(table, &survey, head);
    return table->address != NO_COLUMN && table->rows >= survey.other_lines;
}

// Leaves `*column` as it is unless the key is given.
static bool choose_column(const struct reader *reader, const char *key, const struct survey *survey,
                          size_t *column, bool *is_chosen, struct error *error)
{
    const char *value = reader_setting(reader, key);
    if (!value)
        return true;
    *is_chosen = true;
    struct text digits = text_of(value);
    uint64_t number = 0;
    if (!text_take_decimal(&digits, &number) || digits.length > 0)
        number = 0;
    for (size_t i = 0; number == 0 && i < survey->heading.count; i++)
        number = text_is_ignoring_case(survey->heading.cells[i], value) ? i + 1 : 0;
    bool is_none = strcmp(value, "none") == 0 && strcmp(key, "address") != 0;
    *column = is_none ? NO_COLUMN : number - 1;
    return is_none || (number - 1 < LIST_MAX_COLUMNS && survey->columns[number - 1].filled > 0) ||
           error_set(error,
                     "%s: it has no column '%s' for --trace-option %s; give a heading, or a "
                     "number from 1",
                     reader->name, value, key);
}

bool list_table_open(struct list_table *table, const struct reader *reader,
                     const struct line_index *head, struct error *error)
{
    struct survey survey = {0};
    survey_table(table, &survey, head);
    bool has_address = false, has_count = false, has_sp = false;
    if (!choose_column(reader, "address", &survey, &table->address, &has_address, error) ||
        !choose_column(reader, "count", &survey, &table->count, &has_count, error) ||
        !choose_column(reader, "sp", &survey, &table->sp, &has_sp, error))
        return false;
    if (has_address || has_count || has_sp) {
        // Only a heading gives a count that the user did not ask for.
        if (!has_count && (table->question || survey.heading.count == 0))
            table->count = NO_COLUMN;
        table->is_needed = true;
        table->question = table->address == NO_COLUMN ? "no column looks like addresses" : NULL;
    }
    if (table->count != NO_COLUMN) {
        const struct column *counts = &survey.columns[table->count];
        table->has_decimal_zeros = counts->decimal_zeros == counts->filled && counts->filled > 2;
    }
    return true;
}

bool list_table_is_remark(const struct list_table *table, struct text line)
{
    uint64_t hash = hash_of(text_trim(line));
    for (size_t i = 0; i < table->title_count; i++) {
        if (table->titles[i] == hash)
            return true;
    }
    struct table_row row;
    table_row_split(&row, line, table->separator);
    const char *const totals[] = {"total", "sum", NULL};
    return row.count == 0 || (!has_address(&row) && (has_word(row.cells[0], totals) ||
                                                     has_word(row.cells[table->address], totals)));
}
