// `faults --intervals`. It has millions of rows, so it does without the table writer.
#include "base/digits.h"
#include "base/json.h"
#include "views/faults/faults.h"

enum column {
    INSTR1,
    INSTR1_ABSOLUTE,
    INSTR2,
    INSTR2_ABSOLUTE,
    TIME1,
    TIME2,
    DATA_ADDRESS,
    WIDTH,
    ACCESSTYPE,
    COLUMN_COUNT,
};

static const struct {
    const char *name;
    size_t width;    // in the text form
    bool is_address; // hex in the text form
} columns[COLUMN_COUNT] = {
    {"instr1", 10},
    {"instr1_absolute", 15, true},
    {"instr2", 10},
    {"instr2_absolute", 15, true},
    {"time1", 12},
    {"time2", 12},
    {"data_address", 14, true},
    {"width", 5},
    {"accesstype", 10},
};

enum {
    ROW_ROOM = COLUMN_COUNT * DIGITS_ROOM
};

struct listing {
    const struct faults_options *options;
    struct output *output;
    char separator;
    struct json json;
};

static bool is_null(const uint64_t *cells, size_t column)
{
    return (column == INSTR1_ABSOLUTE || column == INSTR2_ABSOLUTE) && cells[column] == 0;
}

// The rows of an interval differ only in the address, so what precedes it is formatted once.
static bool add_separated(struct listing *listing, const uint64_t *cells, uint64_t size, char type,
                          struct error *error)
{
    char start[ROW_ROOM], *end = start, separator = listing->separator;
    for (size_t i = 0; i < DATA_ADDRESS; i++) {
        end = is_null(cells, i) ? digits_put_words(end, "NULL") : digits_put_decimal(end, cells[i]);
        *end++ = separator;
    }
    const char ending[] = {separator, '1', separator, type, '\n'};
    struct buffer *buffer = &listing->output->buffer;
    for (uint64_t i = 0; i < size; i++) {
        char *at = buffer_reserve(buffer, ROW_ROOM);
        if (!at)
            return error_no_memory(error);
        at = digits_put_decimal(mempcpy(at, start, (size_t)(end - start)), cells[DATA_ADDRESS] + i);
        buffer->length = (size_t)((char *)mempcpy(at, ending, sizeof ending) - buffer->bytes);
        if (!output_drain(listing->output, error))
            return false;
    }
    return true;
}

static void add_text_row(struct buffer *buffer, const uint64_t *cells, char type)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        size_t start = buffer->length;
        if (i == ACCESSTYPE)
            buffer_add_char(buffer, type);
        else if (is_null(cells, i))
            buffer_add_char(buffer, '-');
        else if (columns[i].is_address)
            buffer_add_address(buffer, cells[i]);
        else
            buffer_add_decimal(buffer, cells[i]);
        buffer_align_right(buffer, start, columns[i].width);
        buffer_add_char(buffer, i + 1 < COLUMN_COUNT ? ' ' : '\n');
    }
}

static void add_json_row(struct json *json, const uint64_t *cells, char type)
{
    json_open_object(json, NULL);
    for (size_t i = 0; i < ACCESSTYPE; i++)
        json_unsigned_or_null(json, columns[i].name, !is_null(cells, i), cells[i]);
    json_text(json, columns[ACCESSTYPE].name, (struct text){&type, 1});
    json_close_object(json);
}

static bool receive(void *context, const struct interval *interval, struct error *error)
{
    struct listing *listing = context;
    enum table_form form = listing->options->form;
    if (!interval->is_read && listing->options->omits_writes)
        return true;
    uint64_t cells[COLUMN_COUNT] = {
        [INSTR1] = interval->left.instruction,
        [INSTR1_ABSOLUTE] = interval->is_last ? 0 : interval->left.pc,
        [INSTR2] = interval->right.instruction,
        [INSTR2_ABSOLUTE] = interval->right.pc,
        [TIME1] = interval->left.time,
        [TIME2] = interval->right.time,
        [DATA_ADDRESS] = interval->address,
        [WIDTH] = 1,
    };
    char type = interval->is_read ? 'R' : 'W';
    if (form == TABLE_TSV || form == TABLE_CSV)
        return add_separated(listing, cells, interval->size, type, error);
    for (uint64_t i = 0; i < interval->size; i++, cells[DATA_ADDRESS]++) {
        if (form == TABLE_JSON)
            add_json_row(&listing->json, cells, type);
        else
            add_text_row(&listing->output->buffer, cells, type);
        if (!output_drain(listing->output, error))
            return false;
    }
    return true;
}

static void add_heading(const struct listing *listing)
{
    struct buffer *buffer = &listing->output->buffer;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        size_t start = buffer->length;
        buffer_add(buffer, columns[i].name);
        if (listing->options->form == TABLE_TEXT)
            buffer_align_right(buffer, start, columns[i].width);
        buffer_add_char(buffer, i + 1 < COLUMN_COUNT ? listing->separator : '\n');
    }
}

bool faults_show_intervals(struct run *run, const struct faults_options *options,
                           struct output *output, struct error *error)
{
    static const char separators[] = {
        [TABLE_TEXT] = ' ', [TABLE_TSV] = '\t', [TABLE_CSV] = ',', [TABLE_JSON] = '\0'};
    struct listing listing = {
        .options = options,
        .output = output,
        .separator = separators[options->form],
        .json = {.buffer = &output->buffer, .expanded_levels = 1},
    };
    if (options->form == TABLE_JSON)
        json_open_array(&listing.json, NULL);
    else
        add_heading(&listing);
    struct interval_receiver receiver = {receive, &listing};
    struct interval_totals totals;
    if (!intervals_find(run, &options->intervals, receiver, &totals, error))
        return false;
    if (options->form == TABLE_JSON)
        json_close_array(&listing.json);
    return true;
}
