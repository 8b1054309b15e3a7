// `faults --intervals` and `--pilots`. They have millions of rows, so they do without the table
// writer.
#include "base/digits.h"
#include "base/json.h"
#include "views/faults/faults.h"

enum cell_kind {
    NUMBER,
    PC, // hex in the text form; 0 stands for NULL
    // The last columns: a byte, its width of 1 and, for intervals, the type of the access.
    ADDRESS,
    LETTER,
};

struct column {
    const char *name;
    size_t width; // in the text form
    enum cell_kind kind;
};

static const struct column interval_columns[] = {
    {"instr1", 10},
    {"instr1_absolute", 15, PC},
    {"instr2", 10},
    {"instr2_absolute", 15, PC},
    {"time1", 12},
    {"time2", 12},
    {"data_address", 14, ADDRESS},
    {"width", 5},
    {"accesstype", 10, LETTER},
};

static const struct column pilot_columns[] = {
    {"known_outcome", 13},         {"instr2", 10},
    {"injection_instr", 15},       {"injection_instr_absolute", 24, PC},
    {"data_address", 14, ADDRESS}, {"data_width", 10},
};

enum {
    ROW_ROOM = COUNT_OF(interval_columns) * DIGITS_ROOM
};

struct listing {
    const struct faults_options *options;
    struct output *output;
    const struct column *columns;
    size_t column_count, address_column;
    char separator;
    struct json json;
    bool has_write_pilot;
};

static bool is_null(const struct listing *listing, const uint64_t *cells, size_t column)
{
    return listing->columns[column].kind == PC && cells[column] == 0;
}

// The rows of an interval differ only in the address, so the rest is formatted once.
static bool add_separated(struct listing *listing, const uint64_t *cells, uint64_t size,
                          struct error *error)
{
    char start[ROW_ROOM], *end = start, separator = listing->separator;
    size_t column = listing->address_column, last = listing->column_count - 1;
    for (size_t i = 0; i < column; i++) {
        end = is_null(listing, cells, i) ? digits_put_words(end, "NULL")
                                         : digits_put_decimal(end, cells[i]);
        *end++ = separator;
    }
    bool has_letter = listing->columns[last].kind == LETTER;
    const char ending[] = {separator, '1', has_letter ? separator : '\n', (char)cells[last], '\n'};
    size_t ending_length = has_letter ? sizeof ending : sizeof ending - 2;
    struct buffer *buffer = &listing->output->buffer;
    for (uint64_t i = 0; i < size; i++) {
        char *at = buffer_reserve(buffer, ROW_ROOM);
        if (!at)
            return error_no_memory(error);
        at = digits_put_decimal(mempcpy(at, start, (size_t)(end - start)), cells[column] + i);
        memcpy(at, ending, sizeof ending);
        buffer->length = (size_t)(at - buffer->bytes) + ending_length;
        if (!output_drain(listing->output, error))
            return false;
    }
    return true;
}

static void add_text_row(const struct listing *listing, const uint64_t *cells)
{
    struct buffer *buffer = &listing->output->buffer;
    for (size_t i = 0; i < listing->column_count; i++) {
        const struct column *column = &listing->columns[i];
        size_t start = buffer->length;
        if (column->kind == LETTER)
            buffer_add_char(buffer, (char)cells[i]);
        else if (is_null(listing, cells, i))
            buffer_add_char(buffer, '-');
        else if (column->kind == NUMBER)
            buffer_add_decimal(buffer, cells[i]);
        else
            buffer_add_address(buffer, cells[i]);
        buffer_align_right(buffer, start, column->width);
        buffer_add_char(buffer, i + 1 < listing->column_count ? ' ' : '\n');
    }
}

static void add_json_row(struct listing *listing, const uint64_t *cells)
{
    struct json *json = &listing->json;
    json_open_object(json, NULL);
    for (size_t i = 0; i < listing->column_count; i++) {
        const struct column *column = &listing->columns[i];
        if (column->kind == LETTER)
            json_text(json, column->name, (struct text){&(char){(char)cells[i]}, 1});
        else
            json_unsigned_or_null(json, column->name, !is_null(listing, cells, i), cells[i]);
    }
    json_close_object(json);
}

// A row for each of `size` bytes.
static bool add_rows(struct listing *listing, uint64_t *cells, uint64_t size, struct error *error)
{
    enum table_form form = listing->options->form;
    if (form == TABLE_TSV || form == TABLE_CSV)
        return add_separated(listing, cells, size, error);
    for (uint64_t i = 0; i < size; i++, cells[listing->address_column]++) {
        if (form == TABLE_JSON)
            add_json_row(listing, cells);
        else
            add_text_row(listing, cells);
        if (!output_drain(listing->output, error))
            return false;
    }
    return true;
}

static bool add_interval(void *context, const struct interval *interval, struct error *error)
{
    struct listing *listing = context;
    if (!interval->is_read && listing->options->omits_writes)
        return true;
    uint64_t cells[COUNT_OF(interval_columns)] = {
        interval->left.instruction,
        interval->is_last ? 0 : interval->left.pc,
        interval->right.instruction,
        interval->right.pc,
        interval->left.time,
        interval->right.time,
        interval->address,
        1,
        interval->is_read ? 'R' : 'W',
    };
    return add_rows(listing, cells, interval->size, error);
}

// One pilot stands for all the intervals that end in a write: the first of them.
static bool add_pilots(void *context, const struct interval *interval, struct error *error)
{
    struct listing *listing = context;
    if (!interval->is_read && (listing->options->omits_writes || listing->has_write_pilot))
        return true;
    listing->has_write_pilot |= !interval->is_read;
    uint64_t cells[COUNT_OF(pilot_columns)] = {
        !interval->is_read, interval->right.instruction, interval->right_in_trace,
        interval->right.pc, interval->address,           1,
    };
    return add_rows(listing, cells, interval->is_read ? interval->size : 1, error);
}

static void add_heading(const struct listing *listing)
{
    struct buffer *buffer = &listing->output->buffer;
    for (size_t i = 0; i < listing->column_count; i++) {
        size_t start = buffer->length;
        buffer_add(buffer, listing->columns[i].name);
        if (listing->options->form == TABLE_TEXT)
            buffer_align_right(buffer, start, listing->columns[i].width);
        buffer_add_char(buffer, i + 1 < listing->column_count ? listing->separator : '\n');
    }
}

static bool list(struct run *run, struct listing listing, typeof(add_interval) *add,
                 struct error *error)
{
    static const char separators[] = {
        [TABLE_TEXT] = ' ', [TABLE_TSV] = '\t', [TABLE_CSV] = ',', [TABLE_JSON] = '\0'};
    const struct faults_options *options = listing.options;
    listing.separator = separators[options->form];
    listing.json = (struct json){.buffer = &listing.output->buffer, .expanded_levels = 1};
    while (listing.columns[listing.address_column].kind != ADDRESS)
        listing.address_column++;
    if (options->form == TABLE_JSON)
        json_open_array(&listing.json, NULL);
    else
        add_heading(&listing);
    struct interval_totals totals;
    if (!intervals_find(run, &options->intervals, (struct interval_receiver){add, &listing},
                        &totals, error))
        return false;
    if (options->form == TABLE_JSON)
        json_close_array(&listing.json);
    return true;
}

bool faults_show_intervals(struct run *run, const struct faults_options *options,
                           struct output *output, struct error *error)
{
    struct listing listing = {options, output, interval_columns, COUNT_OF(interval_columns)};
    return list(run, listing, add_interval, error);
}

bool faults_show_pilots(struct run *run, const struct faults_options *options,
                        struct output *output, struct error *error)
{
    struct listing listing = {options, output, pilot_columns, COUNT_OF(pilot_columns)};
    return list(run, listing, add_pilots, error);
}
